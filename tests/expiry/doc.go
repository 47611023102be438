// Package expiry tests deadlines and the time tags through the public API.
package expiry
