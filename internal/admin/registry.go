package admin

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

// registry returns the state of each index by its name: layout.Unbuilt, or else its signature.
func (c *Collection) registry(ctx context.Context) (map[string]string, error) {
	replies, err := c.read(ctx, op(backend.HGetAll, c.keys.Registry()))
	if err != nil {
		return nil, err
	}
	states := map[string]string{}
	for pair := range slices.Chunk(replies[0], 2) {
		states[pair[0].Text] = pair[1].Text
	}
	return states, nil
}

// registered returns the names in the registry of indexes.
func (c *Collection) registered(ctx context.Context) ([]string, error) {
	states, err := c.registry(ctx)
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
func (c *Collection) stillBuilt(ctx context.Context, ix builtIndex) (bool, error) {
	return c.holds(ctx, op(backend.HEquals, c.keys.Registry(), ix.name, ix.signature))
}
