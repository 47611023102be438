package admin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// garbage looks at every key of the collection that is not a root.
func (k *checker) garbage() error {
	indexes := map[string]bool{}
	probes := batch[*probe]{process: k.trace}
	suspect := func(key string) bool {
		id, rest, owned := k.keys.Owner(key)
		root := key[:len(key)-len(rest)]
		return !owned || rest != "" && key != layout.MetaKey(root) && !strings.HasPrefix(key, layout.Lease(root, "")) && !k.unsound[id]
	}
	err := k.scanSorted(k.session.Context, suspect, func(key string) error {
		_, rest, owned := k.keys.Owner(key)
		escaped, isIndex := strings.CutPrefix(key, k.keys.Index(""))
		name, named := layout.Unescape(escaped)
		root := key[:len(key)-len(rest)]
		switch {
		case isIndex && named:
			indexes[name] = true
		case key == k.keys.Registry():
			_, err := k.registered(k.session)
			return k.reportDamage(err)
		case owned && isPath(rest):
			return probes.add(newProbe(key, root))
		default:
			k.hidden.consider(k.Collection, key)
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
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		// The index of WithLimit, whose name starts with a comma, is never in the registry.
		if _, registered := k.states[name]; !registered && !strings.HasPrefix(name, ",") {
			k.warnUnbuilt(name)
		}
		if err := k.reportDamage(k.deadEntries(name)); err != nil {
			return err
		}
	}
	if k.hidden.found() && len(indexes) > 0 {
		k.db.warn("dead index entries are not looked for, since those of objects with other hash tags would pass for dead: %s", k.wrongHashTags(k.hidden.rootKey))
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
	var keyType, deadline session.Reply
	var guardsHold bool
	queries := []session.Query{keyType.To(layout.Op(backend.Type, key)), deadline.To(layout.Op(backend.Deadline, key))}
	if err := k.session.Ask(append(queries, session.Guards(&guardsHold, guards...)...)...); fault.IsWrongType(err) {
		return nil
	} else if err != nil {
		return err
	}
	// A key may outlive its root by the drift.
	expiring := deadline.Present() && time.Until(time.UnixMilli(deadline.Int())) < drift
	if !keyType.Exists() || expiring || !guardsHold {
		return nil
	}
	if k.repair {
		if removed, err := k.write(k.session, key, guards, layout.Op(backend.Unlink, key)); !removed {
			return err
		}
	}
	return k.report(&Finding{Problem: Orphan, Key: key, Detail: detail, Repaired: k.repair})
}

const rootGone = "its object is gone"

// metas looks at each meta hash that has no root.
func (k *checker) metas() error {
	roots := batch[string]{process: func(roots []string) error {
		types := make([]session.Reply, len(roots))
		_, err := k.session.AskEach(len(roots), func(i int) []session.Query { return []session.Query{types[i].To(layout.Op(backend.Type, roots[i]))} })
		for i := 0; err == nil && i < len(roots); i++ {
			if !types[i].Exists() {
				err = k.rootless(roots[i])
			}
		}
		return err
	}}
	isMeta := func(key string) bool {
		id, _, ok := k.keys.Owner(key)
		return ok && key == layout.MetaKey(k.keys.Root(id))
	}
	err := k.scanSorted(k.session.Context, isMeta, func(key string) error { return roots.add(strings.TrimSuffix(key, layout.MetaKey(""))) })
	if err != nil {
		return err
	}
	return roots.flush()
}

// rootless deals with a meta hash that has no root: an orphan, or the tombstone of a delete that has stopped.
func (k *checker) rootless(root string) error {
	h, err := readOccupant(k.session, root)
	if err != nil || h.Exists() || h.MetaType == backend.TypeNone {
		return err
	}
	tombstone, ok := h.Tombstone()
	if !ok {
		return k.collect(layout.MetaKey(root), abandoned(h), rootGone)
	}
	// A lease that is gone never returns, and neither does its tombstone.
	var lease, stands session.Reply
	err = k.session.Ask(lease.To(layout.Op(backend.Type, tombstone.Lease())), stands.To(h.Meta.Unchanged(root, layout.Deleted)))
	if err != nil || lease.Exists() || !stands.Holds() {
		return err
	}
	if k.repair {
		if err := k.store.Objects.Purge(k.session, tombstone); err != nil {
			return err
		}
	}
	return k.report(&Finding{Problem: UnfinishedDelete, Key: root, Detail: "a delete or an import of the object has not finished", Repaired: k.repair})
}

// deadEntries looks for the entries of an index that no object holds.
func (k *checker) deadEntries(name string) error {
	key, dead := k.keys.Index(name), 0
	for from := "-"; !k.hidden.found(); {
		page, err := k.session.One(layout.Op(backend.ZRangeByLex, key, from, "+", "0", strconv.Itoa(pageLength)))
		if err != nil {
			return err
		} else if !page.Present() {
			break
		}
		from = "(" + page.Values[len(page.Values)-1].Text
		members := slices.DeleteFunc(page.Values, func(member backend.Value) bool {
			_, id, _ := layout.ParseMember(name, member.Text)
			return k.unsound[id]
		})
		more, err := k.deadAmong(name, members)
		if err != nil {
			return err
		}
		dead += more
	}
	if dead == 0 {
		return nil
	}
	return k.report(&Finding{Problem: DeadEntry, Key: key, Detail: fmt.Sprintf("entries that no object holds: %d", dead), Repaired: k.repair})
}

// deadAmong counts the dead among some members of an index, and removes them if that is asked for.
//
// The scans have shown no object with other hash tags. But all ids so far may have one key under several kinds of tags,
// and a writer may since have stored the first that does not. So the flags are tested on each entry that looks dead.
func (k *checker) deadAmong(name string, members backend.Reply) (int, error) {
	// An object without a tag has its key under no other flags, so it proves them right.
	if k.objects > 0 && !k.db.HashTags.On {
		return k.store.Indexes.Dead(k.session, name, members, k.repair)
	}
	judged, err := k.store.Indexes.Judge(k.session, name, members)
	if err == nil {
		k.hidden, err = k.heldElsewhere(k.session, judged.Dead)
	}
	if err != nil || k.hidden.found() {
		return 0, err
	}
	tested := map[string]bool{}
	for _, e := range judged.Dead {
		tested[e.Member(e.ID)] = true
	}
	// A member that is no entry names no object, and so needs no test.
	members = slices.DeleteFunc(members, func(member backend.Value) bool {
		_, _, isEntry := layout.ParseMember(name, member.Text)
		return isEntry && !tested[member.Text]
	})
	return k.store.Indexes.Dead(k.session, name, members, k.repair)
}
