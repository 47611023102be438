package index

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// rebuild is one attempt of Reindex.
type rebuild struct {
	// problems holds what is wrong with single objects.
	problems fault.Problems

	indexes *Indexes
	session *session.Session
	// incomplete holds the names of the indexes that could not take a value of a healthy object.
	incomplete map[string]bool
	// sealing is nil unless the server may evict the indexes.
	sealing *sealing
	// states is the registry as it was when the attempt began.
	states map[string]string
}

func (x *Indexes) newRebuild(s *session.Session) *rebuild {
	return &rebuild{indexes: x, session: s, incomplete: map[string]bool{}}
}

// maxRebuilds is how often Reindex starts, if the server keeps evicting an index.
const maxRebuilds = 3

// Reindex gives every healthy object its entries, removes the dead ones, and marks the indexes as built. problems is
// what is wrong with single objects, and err what has ended the run.
func (x *Indexes) Reindex(s *session.Session) (problems *fault.Problems, err error) {
	for attempt := 1; ; attempt++ {
		r := x.newRebuild(s)
		if err := r.run(); !errors.Is(err, errEvictedAgain) || attempt == maxRebuilds {
			return &r.problems, err
		}
	}
}

func (r *rebuild) run() (err error) {
	if err := r.readStates(); err != nil {
		return err
	}
	if r.indexes.Objects.Evicts {
		r.sealing, err = r.indexes.beginSealing(r.session)
	}
	if err == nil {
		err = r.repairAll()
	}
	if err == nil {
		err = r.markBuilt()
	}
	if r.sealing == nil {
		return err
	} else if err != nil {
		r.sealing.abandon(r.session)
		return err
	}
	// An incomplete index is sealed too, so that a value which is held twice can be changed.
	return r.sealing.seal(r.session)
}

func (r *rebuild) readStates() (err error) {
	r.states, err = r.indexes.Registry(r.session)
	for _, name := range slices.Sorted(maps.Keys(r.states)) {
		err = cmp.Or(err, r.indexes.checkHashTags(r.states[name]))
	}
	return err
}

// repairAll gives every healthy object its entries, and removes the dead ones.
func (r *rebuild) repairAll() error {
	err := r.repairObjects()
	for _, name := range r.indexes.allNames() {
		if err == nil {
			err = r.checkIndex(name)
		}
	}
	return err
}

// markBuilt enters the complete indexes in the registry.
func (r *rebuild) markBuilt() error {
	x := r.indexes
	states, err := x.Registry(r.session)
	if err != nil {
		return err
	}
	var pairs []string
	replaced := false
	for _, name := range slices.Sorted(maps.Keys(states)) {
		if ix := x.Named(name); ix == nil {
			// This model does not keep up an index that it has dropped.
			pairs = append(pairs, name, layout.Unbuilt)
		} else if !r.incomplete[name] && ix.Former(states[name]) != nil {
			replaced = true
		}
	}
	for _, ix := range x.Objects.Model.Indexes {
		if !r.incomplete[ix.Name] {
			pairs = append(pairs, ix.Name, ix.Signature())
		} else if r.sealing.wasUnsealed(ix.Name) {
			pairs = append(pairs, ix.Name, layout.Unbuilt)
		}
	}
	if err := x.setStates(r.session, pairs); err != nil || !replaced {
		return err
	}
	// Until the registry changed, writers also made the entries of the former index. A second pass removes those.
	return x.newRebuild(r.session).repairObjects()
}

func (r *rebuild) repairObjects() error {
	return r.indexes.Objects.Batches(r.session, object.BatchSize, func(ids []string) (more bool, err error) {
		return true, r.repairBatch(ids)
	})
}

// repairBatch reads some objects, and writes the entries of those that have wrong ones.
func (r *rebuild) repairBatch(ids []string) error {
	repairs, err := r.read(ids)
	if err != nil {
		return err
	}
	var due []*repair
	for _, o := range repairs {
		wrong, err := r.prepare(o)
		if err != nil {
			return err
		} else if wrong {
			due = append(due, o)
		}
	}
	for len(due) > 0 {
		n := groupLength(due)
		if err := r.writeGroup(due[:n]); err != nil {
			return err
		}
		due = due[n:]
	}
	return nil
}

func (r *rebuild) reportDuplicate(ix *model.Index, id, other string) {
	keys := r.indexes.Objects.Keys
	r.incomplete[ix.Name] = true
	r.problems.Add(fault.At(keys.Root(id), ix.Label, fault.New(fault.ErrDuplicate, "%q has the same value of %q", keys.Root(other), ix.Name)), 2)
}

// checkIndex removes every dead entry of an index, and reports each unique value that is held twice.
func (r *rebuild) checkIndex(name string) error {
	ix := r.indexes.Named(name)
	var former *model.Index
	if ix != nil {
		former = ix.Former(r.states[name])
	}
	// Writers still make the entries of a former index, in which the zero value may be spelled otherwise.
	exclusive := func(value string) bool { return ix.Exclusive(value) && (former == nil || former.Exclusive(value)) }
	var last entry
	return r.indexes.eachLive(r.session, name, false, func(e entry) error {
		previous := last
		last = e
		if ix == nil || previous.id == "" || previous.id == e.id || previous.Value != e.Value || !exclusive(e.Value) {
			return nil
		}
		// The value may have passed from one object to the other between two pages.
		both, err := r.indexes.judge(r.session, []entry{previous, e})
		if err == nil && both[0] == live && both[1] == live {
			r.reportDuplicate(ix, e.id, previous.id)
		}
		return err
	})
}
