package admin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// garbage looks at every key of the collection that is not a root.
func (k *checker) garbage() error {
	indexes, mixed := map[string]bool{}, false
	probes := batch[*probe]{process: k.trace}
	err := k.scan(k.ctx, func(key string) error {
		id, rest, owned := k.keys.Owner(key)
		escaped, isIndex := strings.CutPrefix(key, k.keys.Index(""))
		index, named := layout.Unescape(escaped)
		root := key[:len(key)-len(rest)]
		switch {
		case isIndex && named:
			indexes[index] = true
		case key == k.keys.Registry():
			_, err := k.registered(k.ctx)
			return k.reportDamage(err)
		case owned && (rest == "" || key == layout.MetaKey(root) || strings.HasPrefix(key, layout.Lease(root, "")) || k.unsound[id]):
		case owned && isPath(rest):
			return probes.add(newProbe(key, root))
		default:
			mixed = mixed || k.isOtherRoot(key)
			return k.foreign(key)
		}
		return nil
	})
	if err == nil {
		err = probes.flush()
	}
	// A meta hash shows that the keys beside it are automap's, so it goes after them.
	if err == nil {
		err = k.metas()
	}
	// Objects with and without hash tags share their indexes, and the entries of the others would look dead.
	if err != nil || mixed {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		// The index of WithLimit, whose name starts with a comma, is never in the registry.
		if _, registered := k.states[name]; !registered && !strings.HasPrefix(name, ",") {
			k.warnUnbuilt(name)
		}
		if err := k.reportDamage(k.index(name)); err != nil {
			return err
		}
	}
	return nil
}

// isPath reports whether what follows a root in a key is spelled as automap spells a path.
func isPath(rest string) bool {
	for segment := range strings.SplitSeq(rest[1:], ":") {
		if name, ok := layout.Unescape(segment); !ok || name == "" {
			return false
		}
	}
	return true
}

// reportDamage reports what an error says about stored data, and returns any other error.
func (k *checker) reportDamage(err error) error {
	if f := asFinding(err); f != nil {
		return k.report(f)
	}
	return err
}

func (k *checker) foreign(key string) error {
	return k.report(&Finding{Problem: Foreign, Key: key, Detail: "the key has the collection's prefix, but may be another program's"})
}

// collect reports a key as an orphan, and repairs that, if the guards hold.
func (k *checker) collect(key string, guards []backend.Op, detail string) error {
	replies, err := k.read(k.ctx, append([]backend.Op{op(backend.Type, key), op(backend.Deadline, key)}, guards...)...)
	if isTypeError(err) {
		return nil
	} else if err != nil {
		return err
	}
	// A key may outlive its root by the drift.
	expiring := replies[1][0].Present && time.Until(time.UnixMilli(numberIn(replies[1]))) < drift
	if typeIn(replies[0]) == backend.TypeNone || expiring || !allHold(replies[2:]) {
		return nil
	}
	if k.repair {
		if removed, err := k.write(k.ctx, guards, op(backend.Unlink, key)); !removed {
			return err
		}
	}
	return k.report(&Finding{Problem: Orphan, Key: key, Detail: detail, Repaired: k.repair})
}

const rootGone = "its object is gone"

// metas looks at each meta hash that has no root.
func (k *checker) metas() error {
	roots := batch[string]{process: func(roots []string) error {
		plans := make([][]backend.Op, len(roots))
		for i, root := range roots {
			plans[i] = []backend.Op{op(backend.Type, root)}
		}
		results, err := k.readEach(k.ctx, plans)
		for i := 0; err == nil && i < len(results); i++ {
			if typeIn(results[i].Replies[0]) == backend.TypeNone {
				err = k.rootless(roots[i])
			}
		}
		return err
	}}
	err := k.scan(k.ctx, func(key string) error {
		if id, _, ok := k.keys.Owner(key); ok && key == layout.MetaKey(k.keys.Root(id)) {
			return roots.add(k.keys.Root(id))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return roots.flush()
}

func (k *checker) rootless(root string) error {
	meta := layout.MetaKey(root)
	o, err := k.occupant(k.ctx, root)
	if err != nil || o.exists || o.metaType == backend.TypeNone {
		return err
	}
	tombstone := o.meta.Deleted
	if tombstone == "" {
		return k.collect(meta, o.abandoned(root), rootGone)
	}
	// A lease that is gone never returns, and neither does its tombstone.
	replies, err := k.read(k.ctx, op(backend.Type, tombstoneLease(root, tombstone)), layout.MetaIs(root, layout.Deleted, tombstone))
	if err != nil || typeIn(replies[0]) != backend.TypeNone || replies[1][0].Text != "1" {
		return err
	}
	if k.repair {
		if err := k.store.Begin(k.ctx).Purge(root, tombstone); err != nil {
			return err
		}
	}
	return k.report(&Finding{Problem: UnfinishedDelete, Key: root, Detail: "a delete or an import of the object has not finished", Repaired: k.repair})
}

// index looks for the dead entries of an index.
func (k *checker) index(name string) error {
	key, dead := k.keys.Index(name), 0
	for from := "-"; ; {
		replies, err := k.read(k.ctx, op(backend.ZRangeByLex, key, from, "+", "0", strconv.Itoa(pageLength)))
		if err != nil {
			return err
		}
		page := replies[0]
		if len(page) == 0 {
			break
		}
		var members []string
		for _, member := range page {
			if _, id, _ := layout.ParseMember(name, member.Text); !k.unsound[id] {
				members = append(members, member.Text)
			}
		}
		if members, err = k.store.Begin(k.ctx).DeadEntries(name, members); err == nil && k.repair && len(members) > 0 {
			_, err = k.write(k.ctx, nil, op(backend.ZRem, key, members...))
		}
		if err != nil {
			return err
		}
		dead, from = dead+len(members), "("+page[len(page)-1].Text
	}
	if dead == 0 {
		return nil
	}
	return k.report(&Finding{Problem: DeadEntry, Key: key, Detail: fmt.Sprintf("entries that no object holds: %d", dead), Repaired: k.repair})
}
