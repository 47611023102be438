// Package property runs random sequences of operations on every driver, against a model in plain Go.
package property
