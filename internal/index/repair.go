package index

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/txn"
)

// repair is the write that puts the entries of one object right. It is a txn.Drafter.
type repair struct {
	indexes *Indexes
	stored
	needed []claim

	// taken holds the unique values that another object has, and unfit the indexes whose field has a value that cannot
	// be encoded. Each has been reported.
	taken map[layout.Entry]bool
	unfit []*model.Index
	// pace spaces out the reads after a rival's write, and losses counts those after the object was found lost.
	pace   session.Pacer
	losses int
}

// stored is an object as Reindex has last read it.
type stored struct {
	object.Head
	root reflect.Value
	// held is those of the recorded entries that are in their index too, and lost the others.
	held, lost []layout.Entry
}

// read starts a repair for each of the objects that exists. One that is damaged is reported, and left out.
func (r *rebuild) read(ids []string) ([]*repair, error) {
	x, heads := r.indexes, make([]object.Head, len(ids))
	wrongTypes, err := r.session.AskEach(len(ids), func(i int) []session.Query {
		heads[i] = object.Head{ID: ids[i], Key: x.Objects.Keys.Root(ids[i])}
		return []session.Query{heads[i].AskRoot(), heads[i].AskMeta()}
	})
	if err != nil {
		return nil, err
	}
	var repairs []*repair
	var recorded []Recorded
	for i, h := range heads {
		var doc *snapshot.Doc
		err := wrongTypes[i]
		if err == nil && x.Objects.IsVacant(&h) {
			continue
		} else if err == nil {
			doc, err = x.Objects.Parse(&h)
		}
		if err == nil {
			repairs = append(repairs, &repair{indexes: x, stored: stored{Head: h, root: doc.Value}, pace: r.session.Contention()})
			for _, e := range h.Meta.Entries {
				recorded = append(recorded, Recorded{e, h.ID})
			}
		} else if fault.IsDamage(err) {
			r.problems.Add(err, 1)
		} else {
			return nil, err
		}
	}
	missing, wrongType, err := x.Missing(r.session, recorded)
	// missing is in the order of recorded.
	for _, o := range repairs {
		for _, e := range o.Meta.Entries {
			if len(missing) > 0 && missing[0] == (Recorded{e, o.ID}) {
				o.lost, missing = append(o.lost, e), missing[1:]
			} else {
				o.held = append(o.held, e)
			}
		}
	}
	return repairs, cmp.Or(err, wrongType)
}

// Draft implements txn.Drafter.
func (o *repair) Draft(_ *session.Session, token string) (*txn.Change, error) {
	return o.draft(token, withLease).change, nil
}

// draft returns the delta, with its change, that gives the object exactly the needed entries.
func (o *repair) draft(token string, leasing leasing) *delta {
	c := &txn.Change{Mode: txn.Update, Objects: o.indexes.Objects, Cache: o.indexes.Loader.Cache, ID: o.ID, Key: o.Key, Base: o.Meta}
	c.RequireRev(o.Root)
	c.Write(nil, token, o.Meta.NextOrder())
	if len(o.lost) > 0 {
		forget := layout.Op(backend.HDel, layout.MetaKey(o.Key))
		for _, e := range o.lost {
			forget.Args = append(forget.Args, e.Field())
		}
		c.Ops = append(c.Ops, forget)
	}
	d := &delta{Indexes: o.indexes, change: c, token: token, rebuilds: true, leasing: leasing}
	d.set(o.root, o.needed, o.held)
	return d
}

// maxLosses is how often a repair may find an object lost, and then still there.
const maxLosses = 3

var errNotRemoved = fault.Errorf("the object has lost a key, and could not be removed: call Reindex again")

// prepare puts an object's manifest right, and works out the entries that it needs. It reports whether the object is
// still there and has other entries now.
func (r *rebuild) prepare(o *repair) (wrong bool, err error) {
	for {
		cause := r.repairManifest(&o.Head)
		lost := errors.Is(cause, fault.ErrNotFound)
		switch {
		case cause == nil:
			o.needed = r.needed(o)
			d := o.draft("", withoutLease)
			return len(d.claims)+len(d.releases)+len(o.lost) > 0, nil
		case !lost && !errors.Is(cause, object.ErrMoved):
			return false, cause
		case object.FailedRemoval(cause) != nil:
			return false, object.FailedRemoval(cause)
		}
		// Unless a lost object has been removed, calls that do not need the missing key still find it.
		if exists, err := r.reread(o, cause); !exists {
			return false, err
		}
		if lost {
			o.losses++
		}
		if o.losses == maxLosses {
			return false, fault.At(o.Key, "", errNotRemoved)
		}
	}
}

// writeAlone writes a repair that is prepared. A value that its index cannot take is reported and left out, and the
// object gets its other entries all the same.
func (r *rebuild) writeAlone(o *repair) error {
	for {
		cause := txn.Commit(r.session, o)
		taken, refused := errors.AsType[*duplicates](cause)
		switch {
		case refused:
			r.leaveOut(o, taken)
		case !txn.Outraced(cause):
			return cause
		default:
			if exists, err := r.reread(o, cause); !exists {
				return err
			}
		}
		if wrong, err := r.prepare(o); !wrong {
			return err
		}
	}
}

// leaveOut reports the values of an object that others have, and keeps them out of its next draft.
func (r *rebuild) leaveOut(o *repair, taken *duplicates) {
	if o.taken == nil {
		o.taken = map[layout.Entry]bool{}
	}
	for _, holder := range taken.holders {
		o.taken[holder.WithoutToken()] = true
		r.reportDuplicate(r.indexes.Named(holder.Index), o.ID, holder.id)
	}
}

// reread reads an object again after a rival's write, and reports whether it is still there and healthy.
func (r *rebuild) reread(o *repair, cause error) (exists bool, err error) {
	if err := o.pace.Retry(cause); err != nil {
		return false, err
	}
	current, err := r.read([]string{o.ID})
	if err != nil || len(current) == 0 {
		return false, err
	}
	o.stored = current[0].stored
	return true, nil
}

// repairManifest makes an object's manifest count, and list all its keys, if the collection has manifests.
func (r *rebuild) repairManifest(h *object.Head) error {
	switch objects := r.indexes.Objects; {
	case !objects.Evicts:
		return nil
	case h.Meta.ManifestCounts():
		return objects.CompleteManifest(r.session, h)
	default:
		return objects.BuildManifest(r.session, h.Key, h.Meta.Rev, nil)
	}
}

// needed returns the entries that an object is to have. Where an index refuses it, it also keeps those that it has.
func (r *rebuild) needed(o *repair) []claim {
	var all []claim
	for _, ix := range r.indexes.Objects.Model.Indexes {
		claims, err := claimsIn(ix, o.root)
		if err != nil && !slices.Contains(o.unfit, ix) {
			o.unfit, r.incomplete[ix.Name] = append(o.unfit, ix), true
			r.problems.Add(fault.At(o.Key, "", err), 1)
		}
		allowed := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return o.taken[c.Entry] })
		all = append(all, allowed...)
		for _, e := range o.held {
			if e.Index == ix.Name && (err != nil || len(allowed) < len(claims)) {
				all = append(all, claim{Entry: e.WithoutToken()})
			}
		}
	}
	return all
}
