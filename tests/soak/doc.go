// Package soak runs random calls of the whole API from many clients, on a real clock and under faults, and checks
// the answers against a model. docs/soak.md tells how to run it and how a feature joins it.
package soak
