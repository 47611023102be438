package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// registered returns the names in the registry of indexes.
func (c *Collection) registered(s *session.Session) ([]string, error) {
	states, err := c.store.Indexes.Registry(s)
	return slices.Sorted(maps.Keys(states)), err
}

// builtIndex is an index that the registry calls complete, as its signature describes it.
type builtIndex struct {
	name, signature string
	class           class
	fold, unique    bool
}

// parseSignature fails for a signature with a word that this release does not know, and for layout.Unbuilt.
func parseSignature(name, signature string) (builtIndex, bool) {
	rest, unique := strings.CutSuffix(signature, ",unique")
	rest, fold := strings.CutSuffix(rest, ",fold")
	class, known := classes[rest]
	return builtIndex{name: name, signature: signature, class: class, fold: fold, unique: unique}, known
}

// stillBuilt reports whether the registry still has the index's signature. An import or a Reindex changes that.
func (c *Collection) stillBuilt(s *session.Session, ix builtIndex) (bool, error) {
	return holds(s, layout.Op(backend.HEquals, c.keys.Registry(), ix.name, ix.signature))
}
