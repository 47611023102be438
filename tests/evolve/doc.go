// Package evolve tests that stored objects survive changes to their struct.
package evolve
