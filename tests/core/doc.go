// Package core tests the model, the repository's basic operations and the stored layout through the public API.
package core
