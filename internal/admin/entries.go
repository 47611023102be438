package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
)

// An object and its indexes cannot be read in one step, so a writer between two reads can make a sound entry look
// lost. Each suspicion is therefore confirmed by reading the object again: if it has not changed, it was that way
// when the index or the registry was read in between.

// readRegistry notes the state of each index before the objects are read.
func (k *checker) readRegistry() error {
	states, err := k.store.Indexes.Registry(k.session)
	if fault.IsWrongType(err) {
		// The search for garbage reports it.
		return nil
	}
	k.states = states
	for _, ix := range describeIndexes(states) {
		switch {
		case ix.Usable():
			k.built = append(k.built, ix)
		case ix.Pending():
			k.warnUnbuilt(ix.Name)
		default:
			k.db.warn("the index on %q has the signature %q, which this release does not know, so its values are not checked", ix.Name, ix.State)
		}
	}
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(k.Zeros)) {
		if !slices.ContainsFunc(k.built, func(ix Index) bool { return ix.Unique && ix.Paths[len(ix.Paths)-1] == path }) {
			k.db.warn("--zero names %q, which is not the last field of a unique index that is built", path)
		}
	}
	return nil
}

func (k *checker) warnUnbuilt(name string) {
	k.db.warn("the index on %q is not built, and so is not checked: call Reindex, unless the model has dropped it", name)
}

// indexes compares an object with the indexes.
func (k *checker) indexes(h *object.Head) error {
	for _, e := range h.Meta.Entries {
		if k.states[e.Index] == layout.Unbuilt {
			continue
		}
		if err := k.recorded.add(index.Recorded{Entry: e, ID: h.ID}); err != nil {
			return err
		}
	}
	for position, ix := range k.built {
		if len(entriesIn(h, ix.Name)) == 0 && needsEntry(h, ix) {
			if err := k.unindexed(h, ix); err != nil {
				return err
			}
		}
		for _, value := range k.uniqueValues(h, ix) {
			if err := k.holders.Add(holder{index: position, value: value, id: h.ID}.entry()); err != nil {
				return err
			}
		}
	}
	return nil
}

// needsEntry reports whether an object surely belongs in an index. One of tuples takes nil too, and so every object.
func needsEntry(h *object.Head, ix Index) bool {
	return ix.Tuple || slices.ContainsFunc(cellsAt(h.Root, ix.Paths[0]), cell.isValue)
}

// entriesIn returns the entries that the object's meta hash records for an index, in order.
func entriesIn(h *object.Head, name string) []layout.Entry {
	return slices.DeleteFunc(slices.Clone(h.Meta.Entries), func(e layout.Entry) bool { return e.Index != name })
}

// reread reads an object once more, and reports whether it is still there and sound.
func (k *checker) reread(id string) (*object.Head, bool, error) {
	h, err := k.readHead(k.session, id)
	if errors.Is(err, fault.ErrNotFound) || errors.Is(err, fault.ErrCorrupt) {
		return nil, false, nil
	}
	return h, err == nil, err
}

// unindexed reports an object that belongs in an index, and records no entry in it.
func (k *checker) unindexed(h *object.Head, ix Index) error {
	built, err := k.stillBuilt(k.session, ix)
	if !built {
		return err
	}
	now, exists, err := k.reread(h.ID)
	if !exists || !unchanged(h, now) {
		return err
	}
	detail := fmt.Sprintf("the object has no entry in the index on %q, as when a writer lacks the tag or the option, so queries miss it: call Reindex", ix.Name)
	return k.report(&Finding{Problem: MissingEntry, Key: h.Key, Detail: detail})
}

// lookUp looks for entries in their indexes. The search for garbage reports an index of the wrong type.
func (k *checker) lookUp(entries []index.Recorded) error {
	missing, _, err := k.store.Indexes.Missing(k.session, entries)
	for i := 0; err == nil && i < len(missing); i++ {
		err = k.lost(missing[i])
	}
	return err
}

// lost reports an entry that its index lacks, if its object still records it. A writer removes an entry from the
// index only after it has left the meta hash, and its token never returns there.
func (k *checker) lost(e index.Recorded) error {
	if k.missingIndexes[e.Index] || e.ID == k.lastLost.ID && e.Index == k.lastLost.Index {
		return nil
	}
	key := k.keys.Index(e.Index)
	indexType, err := k.session.One(layout.Op(backend.Type, key))
	if err != nil {
		return err
	}
	root := k.keys.Root(e.ID)
	recorded, err := holds(k.session, layout.Exists(root), layout.MetaIs(root, e.Field(), e.Token))
	if !recorded {
		return err
	}
	if !indexType.Exists() {
		k.missingIndexes[e.Index] = true
		detail := "the key is gone though objects have entries in it, so the index misses them all: call Reindex"
		return k.report(&Finding{Problem: MissingIndex, Key: key, Detail: detail})
	}
	k.lastLost = e
	detail := fmt.Sprintf("the index on %q has lost an entry of the object, so queries miss it: call Reindex", e.Index)
	return k.report(&Finding{Problem: MissingEntry, Key: root, Detail: detail})
}
