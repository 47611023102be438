// Package refs tests references between objects.
package refs
