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

// register makes sure that the registry has the model's indexes. It returns errAgain if the part was drafted for
// other former indexes than the registry shows.
func (p *part) register() error {
	if len(p.Model.Indexes) == 0 {
		return nil
	}
	states, err := p.registerIndexes()
	if err != nil || p.rebuilds {
		return err
	}
	var formers []*model.Index
	for i, ix := range p.Model.Indexes {
		if states[i].Text == ix.Signature() {
			continue
		}
		if former := ix.Former(states[i].Text); former != nil {
			formers = append(formers, former)
		}
	}
	p.knownFormers.Store(&formers)
	if slices.EqualFunc(formers, p.formers, func(a, b *model.Index) bool { return a.Name == b.Name && a.Signature() == b.Signature() }) {
		return nil
	}
	return errAgain
}

// registerIndexes enters the model's indexes in the registry before the first write that they must cover. An index is
// complete from the start if there is no object yet. It returns the registry's state of each index.
func (c *Call) registerIndexes() (backend.Reply, error) {
	key, names := c.Collection.Registry(), c.indexNames()[:len(c.Model.Indexes)]
	for {
		replies, err := c.read(backend.Op{Kind: backend.HMGet, Key: key, Args: names})
		if err != nil {
			return nil, err
		}
		states := slices.Clone(replies[0])
		if !slices.ContainsFunc(states, func(v backend.Value) bool { return !v.Present }) {
			return states, nil
		}
		empty, err := c.isEmpty()
		if err != nil {
			return nil, err
		}
		var absent, set []string
		for i, ix := range c.Model.Indexes {
			if states[i].Present {
				continue
			}
			states[i] = backend.Text(layout.Unbuilt)
			if empty {
				states[i] = backend.Text(ix.Signature())
			}
			absent, set = append(absent, ix.Name), append(set, ix.Name, states[i].Text)
		}
		failed, err := c.tidy([]backend.Op{{Kind: backend.HAbsent, Key: key, Args: absent}}, backend.Op{Kind: backend.HSet, Key: key, Args: set})
		if failed == nil && err == nil || again(err) != nil {
			return states, err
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
