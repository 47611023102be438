// Package query tests indexes, queries, unique values and bounded collections through the public API.
package query
