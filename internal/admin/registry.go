package admin

import (
	"context"
	"maps"
	"slices"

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
