package index

import (
	"fmt"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// The registry is a hash with a state for each index: its signature once it covers every object, and until then
// layout.Unbuilt. A query is refused unless the state is the signature that the model's tag gives.

// Registry returns the state of each index by its name.
func (x *Indexes) Registry(s *session.Session) (map[string]string, error) {
	reply, err := s.One(layout.Op(backend.HGetAll, x.Objects.Keys.Registry()))
	states := map[string]string{}
	for pair := range slices.Chunk(reply.Values, 2) {
		states[pair[0].Text] = pair[1].Text
	}
	return states, err
}

// MarkUnbuilt makes queries on the indexes fail until Reindex has run.
func (x *Indexes) MarkUnbuilt(s *session.Session, names []string) error {
	var states []string
	for _, name := range names {
		states = append(states, name, layout.Unbuilt)
	}
	return x.setStates(s, states)
}

// setStates writes pairs of a name and a state into the registry.
func (x *Indexes) setStates(s *session.Session, pairs []string) error {
	if len(pairs) == 0 {
		return nil
	}
	_, err := s.Housekeep(nil, layout.Op(backend.HSet, x.Objects.Keys.Registry(), pairs...))
	return err
}

// checkRegistry makes sure that the registry has the model's indexes. While it shows the signature of an earlier tag,
// a write must also make the entries of that former index. The error is ErrRedraft if the delta has not done so.
func (d *delta) checkRegistry(s *session.Session) error {
	indexes := d.Objects.Model.Indexes
	if len(indexes) == 0 {
		return nil
	}
	states, err := d.register(s)
	d.emptiness.forget()
	if err != nil || d.rebuilds {
		return err
	}
	var formers []*model.Index
	for i, ix := range indexes {
		if states[i].Text == ix.Signature() {
			continue
		}
		if err := d.checkHashTags(states[i].Text); err != nil {
			return err
		}
		if former := ix.Former(states[i].Text); former != nil {
			formers = append(formers, former)
		}
	}
	d.Indexes.formers.Store(&formers)
	if slices.EqualFunc(formers, d.formers, func(a, b *model.Index) bool { return a.Name == b.Name && a.Signature() == b.Signature() }) {
		return nil
	}
	return txn.ErrRedraft
}

// checkHashTags refuses an index, given its state, that was built under another WithHashTagsBefore. Its entries would lead
// to no keys here, and so be removed as dead.
func (x *Indexes) checkHashTags(state string) error {
	built, ok := layout.ParseSignature(state)
	if !ok || built.TagsBefore == x.Objects.Keys.HashTags().Before {
		return nil
	}
	option := "no WithHashTagsBefore"
	if built.TagsBefore != "" {
		option = fmt.Sprintf("WithHashTagsBefore(%q)", built.TagsBefore)
	}
	return fault.At(x.Objects.Keys.Registry(), "", fault.New(fault.ErrInvalid,
		"the collection was indexed with %s: open it in the same way, or export it and import it with the new hash tags. If no object depends on that, delete this key and call Reindex", fault.Safe(option)))
}

// register enters the model's indexes in the registry before the first write that they must cover. It returns the
// state of each index.
func (d *delta) register(s *session.Session) (backend.Reply, error) {
	x := d.Indexes
	read := s.One
	if x.Objects.Evicts && d.change.Mode == txn.Create {
		read = func(op backend.Op) (session.Reply, error) { return x.readAndSeal(s, op) }
	}
	for {
		scans, registrations := x.emptiness.now(), x.registerStep.now()
		reply, err := read(layout.Op(backend.HMGet, x.Objects.Keys.Registry(), x.fieldNames()...))
		if err != nil || !slices.ContainsFunc(reply.Values, func(v backend.Value) bool { return !v.Present }) {
			return reply.Values, err
		}
		var states backend.Reply
		err = x.registerStep.take(s, registrations, func() (err error) {
			states, err = x.enterAbsent(s, reply.Values, scans)
			return err
		})
		if states != nil || err != nil {
			return states, err
		}
	}
}

// enterAbsent gives a state to each index that has none among those found in the registry: it is built from the start
// if there is no object yet. It returns the state of each index, or nil if the registry must be read again.
func (x *Indexes) enterAbsent(s *session.Session, found backend.Reply, mark scanMark) (backend.Reply, error) {
	empty, err := x.emptiness.since(s, mark)
	if err != nil {
		return nil, err
	}
	key, states := x.Objects.Keys.Registry(), slices.Clone(found)
	var absent, pairs []string
	for i, ix := range x.Objects.Model.Indexes {
		if states[i].Present {
			continue
		}
		states[i] = backend.Text(layout.Unbuilt)
		if empty {
			states[i] = backend.Text(ix.Signature())
		}
		absent = append(absent, ix.Name)
		pairs = append(pairs, ix.Name, states[i].Text)
	}
	failed, err := s.Housekeep([]backend.Op{layout.Op(backend.HAbsent, key, absent...)}, layout.Op(backend.HSet, key, pairs...))
	if failed != nil || err != nil {
		return nil, ignoreLostReply(err)
	}
	return states, nil
}

// stateOf returns the op that reads an index's state.
func (x *Indexes) stateOf(ix *model.Index) backend.Op {
	return layout.Op(backend.HMGet, x.Objects.Keys.Registry(), ix.Name)
}

// checkBuilt returns ErrNeedsReindex unless the registry shows the index as built.
func (x *Indexes) checkBuilt(s *session.Session, ix *model.Index) error {
	state, err := s.One(x.stateOf(ix))
	if err != nil || state.Text() == ix.Signature() {
		return err
	}
	return x.errUnbuilt(ix)
}

func (x *Indexes) errUnbuilt(ix *model.Index) error {
	if x.Objects.Evicts {
		return fault.At(x.Objects.Keys.Index(ix.Name), ix.Label,
			fault.New(fault.ErrNeedsReindex, "the index on %q is new or has changed, or the server has evicted the record that it is built: call Reindex", fault.Safe(ix.Name)))
	}
	return fault.At(x.Objects.Keys.Index(ix.Name), ix.Label,
		fault.New(fault.ErrNeedsReindex, "the index on %q was added or changed after objects were stored, and is not built yet: call Reindex", fault.Safe(ix.Name)))
}
