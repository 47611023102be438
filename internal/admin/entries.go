package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// An object and its indexes cannot be read in one step, so a writer between two reads can make a sound entry look
// lost. Each suspicion is therefore confirmed by reading the object again: if it has not changed, it was that way
// when the index or the registry was read in between.

// readRegistry notes the state of each index before the objects are read.
func (k *checker) readRegistry() error {
	states, err := k.registry(k.ctx)
	if isTypeError(err) {
		// The search for garbage reports it.
		return nil
	}
	k.states = states
	for _, name := range slices.Sorted(maps.Keys(states)) {
		ix, known := parseSignature(name, states[name])
		switch {
		case known:
			k.built = append(k.built, ix)
		case states[name] == layout.Unbuilt:
			k.warnUnbuilt(name)
		default:
			k.db.warn("the index on %q has the signature %q, which this release does not know, so its values are not checked", name, states[name])
		}
	}
	return err
}

func (k *checker) warnUnbuilt(name string) {
	k.db.warn("the index on %q is not built, and so is not checked: call Reindex, unless the model has dropped it", name)
}

// indexes compares an object with the indexes.
func (k *checker) indexes(h head) error {
	for _, e := range h.entries {
		if k.states[e.Index] == layout.Unbuilt {
			continue
		}
		if err := k.recorded.add(recordedEntry{Entry: e, id: h.id}); err != nil {
			return err
		}
	}
	if len(k.built) == 0 {
		return nil
	}
	members, _ := codec.Members(h.doc)
	for position, ix := range k.built {
		texts := indexedTexts(members, ix.name)
		if len(texts) > 0 && len(h.entriesIn(ix.name)) == 0 {
			if err := k.unindexed(h, ix); err != nil {
				return err
			}
		}
		for _, value := range k.uniqueValues(h, ix, texts) {
			if err := k.holders.Add(holder{index: position, value: value, id: h.id}.entry()); err != nil {
				return err
			}
		}
	}
	return nil
}

// entriesIn returns the entries that the object's meta hash records for an index, in order.
func (h head) entriesIn(index string) []layout.Entry {
	return slices.DeleteFunc(slices.Clone(h.entries), func(e layout.Entry) bool { return e.Index != index })
}

// reread reads an object once more, and reports whether it is still there and sound.
func (k *checker) reread(id string) (head, bool, error) {
	h, err := k.readHead(k.ctx, id)
	if errors.Is(err, fault.ErrNotFound) || errors.Is(err, fault.ErrCorrupt) {
		return head{}, false, nil
	}
	return h, err == nil, err
}

// unindexed reports an object that has a value for an index, and records no entry in it.
func (k *checker) unindexed(h head, ix builtIndex) error {
	built, err := k.stillBuilt(k.ctx, ix)
	if !built {
		return err
	}
	again, exists, err := k.reread(h.id)
	if !exists || !again.sameAs(h) {
		return err
	}
	detail := fmt.Sprintf("the object has a value of %q and no entry, as when a writer lacks the tag, so queries miss it: call Reindex", ix.name)
	return k.report(&Finding{Problem: MissingEntry, Key: h.key, Detail: detail})
}

// recordedEntry is an entry that the meta hash of an object records.
type recordedEntry struct {
	layout.Entry
	id string
}

// lookUp looks for entries in their indexes.
func (k *checker) lookUp(entries []recordedEntry) error {
	plans := make([][]backend.Op, len(entries))
	for i, e := range entries {
		plans[i] = []backend.Op{op(backend.ZScore, k.keys.Index(e.Index), e.Member(e.id))}
	}
	results, err := k.readEach(k.ctx, plans)
	for i := 0; err == nil && i < len(results); i++ {
		// The search for garbage reports an index of the wrong type.
		if results[i].Err == nil && !results[i].Replies[0][0].Present {
			err = k.lost(entries[i])
		}
	}
	return err
}

// lost reports an entry that its index lacks, if its object still records it. A writer removes an entry from the
// index only after it has left the meta hash, and its token never returns there.
func (k *checker) lost(e recordedEntry) error {
	if k.missingIndexes[e.Index] || e.id == k.lastLost.id && e.Index == k.lastLost.Index {
		return nil
	}
	key := k.keys.Index(e.Index)
	replies, err := k.read(k.ctx, op(backend.Type, key))
	if err != nil {
		return err
	}
	root := k.keys.Root(e.id)
	recorded, err := k.holds(k.ctx, layout.Exists(root), layout.MetaIs(root, e.Field(), e.Token))
	if !recorded {
		return err
	}
	if typeIn(replies[0]) == backend.TypeNone {
		k.missingIndexes[e.Index] = true
		detail := "the key is gone though objects have entries in it, so the index misses them all: call Reindex"
		return k.report(&Finding{Problem: MissingIndex, Key: key, Detail: detail})
	}
	k.lastLost = e
	detail := fmt.Sprintf("the index on %q has lost an entry of the object, so queries miss it: call Reindex", e.Index)
	return k.report(&Finding{Problem: MissingEntry, Key: root, Detail: detail})
}
