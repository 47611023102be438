package testbed

import (
	"slices"

	"github.com/automap/automap/backend"
)

// Text returns the entry of a string key.
func Text(s string) backend.Entry { return backend.Entry{Type: backend.TypeString, String: s} }

// List returns the entry of a list key.
func List(items ...string) backend.Entry { return backend.Entry{Type: backend.TypeList, List: items} }

// Hash returns the entry of a hash key. Each field is followed by its value.
func Hash(pairs ...string) backend.Entry {
	entry := backend.Entry{Type: backend.TypeHash, Hash: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		entry.Hash[pair[0]] = pair[1]
	}
	return entry
}
