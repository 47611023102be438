// Package faults tests automap's promises while the network or the server fails.
package faults
