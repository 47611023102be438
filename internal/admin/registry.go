package admin

import (
	"maps"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// registered returns the names in the registry of indexes.
func (c *Collection) registered(s *session.Session) ([]string, error) {
	states, err := c.store.Indexes.Registry(s)
	return slices.Sorted(maps.Keys(states)), err
}

// Index is an index as the registry describes it.
type Index struct {
	Name string
	// State is the registry's text: layout.Unbuilt, or a signature.
	State string
	// Paths has the path of each field.
	Paths []string
	// Signature has a column for each path, or none if the index is not built or is of a later release.
	layout.Signature
}

// Pending reports whether the index waits for Reindex.
func (ix Index) Pending() bool { return ix.State == layout.Unbuilt }

// Usable reports whether the index is built, with a signature that this release knows.
func (ix Index) Usable() bool { return len(ix.Columns) > 0 }

// describeIndexes returns the indexes in a registry, in the order of their names.
func describeIndexes(states map[string]string) []Index {
	var indexes []Index
	for _, name := range slices.Sorted(maps.Keys(states)) {
		ix := Index{Name: name, State: states[name], Paths: layout.IndexPaths(name)}
		signature, known := layout.ParseSignature(ix.State)
		if known && !signature.Tuple {
			// An index from a tag has one field, even if that has a comma in its name.
			ix.Paths = []string{name}
		}
		if known && len(signature.Columns) == len(ix.Paths) {
			ix.Signature = signature
		}
		indexes = append(indexes, ix)
	}
	return indexes
}

// stillBuilt reports whether the registry still has the index's signature. An import or a Reindex changes that.
func (c *Collection) stillBuilt(s *session.Session, ix Index) (bool, error) {
	return holds(s, layout.Op(backend.HEquals, c.keys.Registry(), ix.Name, ix.State))
}
