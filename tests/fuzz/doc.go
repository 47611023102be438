// Package fuzz feeds arbitrary stored bytes, keys and cursors to automap's public API.
package fuzz
