// Package hot tests calls on an object that many others write at the same time.
package hot
