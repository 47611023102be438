package store

import (
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// rebuild is one pass of Reindex over the collection.
type rebuild struct {
	*Call
	problems problems
	// incomplete holds the names of the indexes that could not take a value of a healthy object.
	incomplete map[string]bool
}

// Reindex gives every healthy object its entries, removes the dead ones, and marks the indexes as complete.
func (c *Call) Reindex() error {
	r := &rebuild{Call: c, incomplete: map[string]bool{}}
	err := r.batches(r.repairAll)
	for _, name := range c.indexNames() {
		if err == nil {
			err = r.checkIndex(name)
		}
	}
	if err != nil {
		return r.problems.after(err)
	}
	replaced, err := r.markBuilt()
	if replaced && err == nil {
		// Until the registry changed, writers also made the entries of the index as it was before.
		second := &rebuild{Call: c, incomplete: map[string]bool{}}
		err = second.batches(second.repairAll)
	}
	c.evict()
	return r.problems.after(err)
}

// markBuilt enters the complete indexes in the registry. It reports whether one replaces an index of other entries.
func (r *rebuild) markBuilt() (replaced bool, err error) {
	key := r.Collection.Registry()
	replies, err := r.read(backend.Op{Kind: backend.HGetAll, Key: key})
	if err != nil {
		return false, err
	}
	var set []string
	for pair := range slices.Chunk(replies[0], 2) {
		name, state := pair[0].Text, pair[1].Text
		if ix := r.indexNamed(name); ix == nil {
			// This model does not keep up an index that it has dropped.
			set = append(set, name, layout.Unbuilt)
		} else if !r.incomplete[name] && ix.Former(state) != nil {
			replaced = true
		}
	}
	for _, ix := range r.Model.Indexes {
		if !r.incomplete[ix.Name] {
			set = append(set, ix.Name, ix.Signature())
		}
	}
	if len(set) > 0 {
		_, err = r.tidy(nil, backend.Op{Kind: backend.HSet, Key: key, Args: set})
	}
	return replaced, err
}

// repairAll puts the entries of some objects right.
func (r *rebuild) repairAll(ids []string) (more bool, err error) {
	objects, err := r.readIndexed(ids)
	for i := 0; err == nil && i < len(objects); i++ {
		err = r.repair(objects[i])
	}
	return true, err
}

// repair writes the entries of one object, if they are wrong. A value that its index cannot take is reported and
// left out, and the object gets its other entries all the same.
func (r *rebuild) repair(o *indexed) error {
	refused := refusals{taken: map[layout.Entry]bool{}, unfit: map[string]bool{}}
	pace := r.contention()
	for o.exists() {
		want := r.wanted(o, refused)
		draft := o.drafter(r.Call, want)
		if p, _ := draft(""); len(p.claims)+len(p.releases) == 0 && len(o.held) == len(o.meta.Entries) {
			return nil
		}
		err := r.commit(draft)
		if taken, ok := errors.AsType[*duplicate](err); ok {
			refused.taken[taken.Entry] = true
			r.reportDuplicate(r.indexNamed(taken.Index), o.id, taken.holder)
			continue
		}
		if !outraced(err) {
			return err
		}
		if err := pace.wait(err); err != nil {
			return err
		}
		current, err := r.readIndexed([]string{o.id})
		if err != nil {
			return err
		}
		o = current[0]
	}
	return nil
}

// refusals is what the indexes could not take of one object. Each has been reported.
type refusals struct {
	// taken holds the unique values that another object has.
	taken map[layout.Entry]bool
	// unfit holds the names of the indexes whose field has a value that cannot be encoded.
	unfit map[string]bool
}

// wanted returns the entries that an object is to have. Where an index refuses it, it also keeps those that it has.
func (r *rebuild) wanted(o *indexed, refused refusals) []claim {
	var all []claim
	for _, ix := range r.Model.Indexes {
		claims, err := claimsIn(ix, o.object)
		if err != nil && !refused.unfit[ix.Name] {
			refused.unfit[ix.Name], r.incomplete[ix.Name] = true, true
			r.problems.add(fault.At(o.key, "", err), 1)
		}
		allowed := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return refused.taken[c.Entry] })
		all = append(all, allowed...)
		for _, e := range o.held {
			if e.Index == ix.Name && (err != nil || len(allowed) < len(claims)) {
				all = append(all, claim{Entry: e.WithoutToken()})
			}
		}
	}
	return all
}

func (r *rebuild) reportDuplicate(ix *model.Index, id, other string) {
	r.incomplete[ix.Name] = true
	r.problems.add(fault.At(r.Collection.Root(id), ix.Label,
		fault.New(fault.ErrDuplicate, "%q has the same value of %q", r.Collection.Root(other), ix.Name)), 2)
}

// checkIndex removes every dead entry of an index, and reports each unique value that is held twice.
func (r *rebuild) checkIndex(name string) error {
	ix := r.indexNamed(name)
	var last entry
	return r.eachLive(name, false, func(e entry) error {
		previous := last
		last = e
		if ix == nil || previous.id == "" || previous.id == e.id || previous.Value != e.Value || !ix.Exclusive(e.Value) {
			return nil
		}
		// The value may have passed from one object to the other between two pages.
		both, err := r.judgeEntries([]entry{previous, e})
		if err == nil && both[0] == live && both[1] == live {
			r.reportDuplicate(ix, e.id, previous.id)
		}
		return err
	})
}
