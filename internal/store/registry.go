package store

import (
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

func (c *Call) isEmpty() (bool, error) {
	for _, err := range c.ids() {
		return false, err
	}
	return true, nil
}

// register enters the model's indexes in the registry before the first write that they must cover. An index is
// complete from the start if there is no object yet.
func (c *Call) register() error {
	if len(c.Model.Indexes) == 0 {
		return nil
	}
	key, names := c.Collection.Registry(), c.indexNames()[:len(c.Model.Indexes)]
	for {
		replies, err := c.read(backend.Op{Kind: backend.HMGet, Key: key, Args: names})
		if err != nil || !slices.ContainsFunc(replies[0], func(v backend.Value) bool { return !v.Present }) {
			return err
		}
		empty, err := c.isEmpty()
		if err != nil {
			return err
		}
		var absent, set []string
		for i, ix := range c.Model.Indexes {
			if !replies[0][i].Present {
				if absent, set = append(absent, ix.Name), append(set, ix.Name, layout.Unbuilt); empty {
					set[len(set)-1] = ix.Signature()
				}
			}
		}
		failed, err := c.tidy([]backend.Op{{Kind: backend.HAbsent, Key: key, Args: absent}}, backend.Op{Kind: backend.HSet, Key: key, Args: set})
		if failed == nil && err == nil || again(err) != nil {
			return err
		}
	}
}

// checkBuilt refuses to answer from an index that may lack objects. state is its value in the registry.
func (c *Call) checkBuilt(ix *model.Index, state backend.Value) error {
	if state.Text == ix.Signature() {
		return nil
	}
	if empty, err := c.isEmpty(); empty || err != nil {
		return err
	}
	// The first object may have come, and registered the index, since the state was read.
	replies, err := c.read(backend.Op{Kind: backend.HMGet, Key: c.Collection.Registry(), Args: []string{ix.Name}})
	if err != nil || !state.Present && replies[0][0].Text == ix.Signature() {
		return err
	}
	return fault.At(c.Collection.Index(ix.Name), ix.Label,
		fault.New(fault.ErrInvalid, "the index on %q was added or changed after objects were stored, and is not built yet: call Reindex", ix.Name))
}
