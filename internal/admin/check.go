package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// drift is how far apart the deadlines of an object may be. Moving a slot shifts each by up to about 100 ms.
const drift = time.Second

type checker struct {
	*Collection
	session *session.Session
	repair  bool
	report  func(*Finding) error
	// unsound has the ids of damaged objects. Their keys may be all that is left of some data, so none is garbage.
	unsound map[string]bool
	// objects is the number that have been checked, and hidden is one that has other hash tags than the flags say.
	objects int
	hidden  hiddenRoot

	// soundRoots has the objects whose meta hashes are yet to be searched for orphan fields.
	soundRoots batch[string]

	// states is the registry at the start, and built those of its indexes whose values can be judged.
	states map[string]string
	built  []Index
	// recorded has the entries that are yet to be looked up in their indexes.
	recorded batch[index.Recorded]
	// missingIndexes names the indexes whose keys have been reported as gone.
	missingIndexes map[string]bool
	// lastLost is the last entry that was reported, so that an object is reported once for each index.
	lastLost index.Recorded
	// holders has each unique value with each object that holds it. The holders of one value sort side by side.
	holders spool.Sorter
}

// Check gives report all that is wrong with the collection, and returns the number of objects. With repair it
// removes the garbage, each piece by a write whose guards prove that it is garbage at that moment.
func (c *Collection) Check(ctx context.Context, repair bool, report func(*Finding) error) (objects int, err error) {
	k := &checker{Collection: c, session: c.begin(ctx), repair: repair, report: report, unsound: map[string]bool{}, missingIndexes: map[string]bool{}}
	k.recorded.process, k.soundRoots.process = k.lookUp, k.orphanFields
	defer k.holders.Reset()
	if err := k.refuseInsideObject(); err != nil {
		return 0, err
	}
	if err := k.readRegistry(); err != nil {
		return 0, err
	}
	deadlines := batch[ownedKey]{process: k.deadlines}
	err = c.IDs(ctx, func(id string) error {
		k.objects++
		return k.checkObject(id, deadlines.add)
	})
	for _, step := range []func() error{deadlines.flush, k.soundRoots.flush, k.recorded.flush, k.duplicates, k.garbage} {
		if err == nil {
			err = step()
		}
	}
	return k.objects, err
}

// refuseInsideObject fails if the flags lead into an object of another collection. Its fields would pass for the
// garbage of objects that are gone.
func (k *checker) refuseInsideObject() error {
	base := k.keys.Base()
	// A root key has a collection's name and an id, so it ends at the second colon or a later one.
	for end := strings.IndexByte(base, ':') + 1; end < len(base); end++ {
		if base[end] != ':' {
			continue
		}
		metaType, err := k.session.One(layout.Op(backend.Type, layout.MetaKey(base[:end])))
		if err != nil {
			return err
		}
		if metaType.KeyType() == backend.TypeHash {
			return fault.New(fault.ErrInvalid, "the keys that start with %q belong to the object %q: shorten --prefix, and name that object's collection", base, base[:end])
		}
	}
	return nil
}

// ownedKey is a key and the root of its object.
type ownedKey struct{ key, root string }

// checkObject looks for damage in all that an object's markers lead to, and gives found each key.
func (k *checker) checkObject(id string, found func(ownedKey) error) error {
	var last Finding
	r := &reader{session: k.session, root: k.keys.Root(id), shifting: true, onDamage: func(f *Finding) error {
		k.unsound[id] = true
		if *f == last {
			return nil
		}
		last = *f
		return k.report(f)
	}}
	h, err := k.readHead(k.session, id)
	if errors.Is(err, errNoMeta) {
		detail := "the root has no meta hash, so it is a miss, but would be an object again without WithEviction: rm removes it"
		return k.report(&Finding{Problem: Evicted, Key: layout.MetaKey(k.keys.Root(id)), Detail: detail})
	} else if errors.Is(err, fault.ErrNotFound) {
		return nil
	} else if err != nil {
		return r.tolerate(err)
	}
	if name, err := k.findEvicted(k.session, h); err != nil {
		return err
	} else if name != "" {
		return k.lostObject(h, name)
	}
	if err := k.indexes(h); err != nil {
		return err
	}
	if err := found(ownedKey{layout.MetaKey(h.Key), h.Key}); err != nil {
		return err
	}
	extras := k.searchExtras(k.session.Context)
	err = r.walk(layout.Markers(h.Key, h.Root), func(c *object.Cursor, page []element, first bool) error {
		// Consumer groups are no fault, so the empty page that asks for them is passed over.
		if len(page) > 0 {
			if err := extras.add(c.Place, page); err != nil {
				return err
			}
		}
		if !first {
			return nil
		}
		return found(ownedKey{c.Key, h.Key})
	})
	if err == nil {
		err = extras.queries.flush()
	}
	if f := extras.finding(); f != nil && err == nil {
		err = k.report(f)
	}
	if err != nil || k.unsound[id] {
		return err
	}
	return k.soundRoots.add(h.Key)
}

// lostObject reports an object whose key with that name has been evicted, and removes the rest if that is asked for.
func (k *checker) lostObject(h *object.Head, name string) error {
	if k.repair {
		if err := k.store.Objects.Discard(k.session, h.ID, name); err != nil {
			return err
		}
	}
	detail := "the manifest lists the key, and it is missing, so its object is a miss"
	return k.report(&Finding{Problem: Evicted, Key: layout.KeyNamed(h.Key, name), Detail: detail, Repaired: k.repair})
}

// deadlines compares the deadline of each key with that of its root.
func (k *checker) deadlines(keys []ownedKey) error {
	type pair struct {
		keyType, deadline session.Reply
		root              object.Head
	}
	pairs := make([]pair, len(keys))
	_, err := k.session.AskEach(len(keys), func(i int) []session.Query {
		p, key := &pairs[i], keys[i].key
		p.root.Key = keys[i].root
		return []session.Query{p.keyType.To(layout.Op(backend.Type, key)), p.root.AskRootType(), p.deadline.To(layout.Op(backend.Deadline, key)), p.root.AskDeadline()}
	})
	for i := 0; err == nil && i < len(pairs); i++ {
		own, root := pairs[i].deadline.Int(), pairs[i].root.Deadline
		if pairs[i].keyType.Exists() && pairs[i].root.Exists() && max(own-root, root-own) > drift.Milliseconds() {
			detail := fmt.Sprintf("the key expires %s, and its root %s", when(own), when(root))
			err = k.report(&Finding{Problem: UnequalDeadline, Key: keys[i].key, Detail: detail})
		}
	}
	return err
}

func when(deadline int64) string {
	if deadline == 0 {
		return "never"
	}
	return "at " + time.UnixMilli(deadline).UTC().Format(time.RFC3339)
}
