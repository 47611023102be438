// Package format tests that what a release stored still opens.
package format
