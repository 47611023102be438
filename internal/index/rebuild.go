package index

import (
	"cmp"
	"errors"
	"maps"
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
		repairs, err := r.read(ids)
		for i := 0; err == nil && i < len(repairs); i++ {
			err = r.repair(repairs[i])
		}
		return true, err
	})
}

// repair is the write that puts the entries of one object right. It is a txn.Drafter.
type repair struct {
	indexes *Indexes
	object.Head
	root reflect.Value
	// held is those of the recorded entries that are in their index too, and lost the others.
	held, lost []layout.Entry
	needed     []claim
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
			repairs = append(repairs, &repair{indexes: x, Head: h, root: doc.Value})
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
	c, _ := o.draft(token)
	return c, nil
}

// draft returns the change that gives the object exactly the needed entries, and whether it has any others now.
func (o *repair) draft(token string) (c *txn.Change, differs bool) {
	c = &txn.Change{Mode: txn.Update, Objects: o.indexes.Objects, Cache: o.indexes.Loader.Cache, ID: o.ID, Key: o.Key, Base: o.Meta}
	c.RequireRev(o.Root)
	c.Write(nil, token, o.Meta.NextOrder())
	if len(o.lost) > 0 {
		forget := layout.Op(backend.HDel, layout.MetaKey(o.Key))
		for _, e := range o.lost {
			forget.Args = append(forget.Args, e.Field())
		}
		c.Ops = append(c.Ops, forget)
	}
	d := &delta{Indexes: o.indexes, change: c, token: token, rebuilds: true}
	d.set(o.root, o.needed, o.held)
	return c, len(d.claims)+len(d.releases)+len(o.lost) > 0
}

// refusals is what the indexes could not take of one object. Each has been reported.
type refusals struct {
	// taken holds the unique values that another object has.
	taken map[layout.Entry]bool
	// unfit holds the names of the indexes whose field has a value that cannot be encoded.
	unfit map[string]bool
}

// maxLosses is how often a repair may find an object lost, and then still there.
const maxLosses = 3

var errNotRemoved = fault.Errorf("the object has lost a key, and could not be removed: call Reindex again")

// repair writes the entries of one object, if they are wrong. A value that its index cannot take is reported and
// left out, and the object gets its other entries all the same.
func (r *rebuild) repair(o *repair) error {
	refused := refusals{taken: map[layout.Entry]bool{}, unfit: map[string]bool{}}
	pace, losses := r.session.Contention(), 0
	for {
		switch err := r.repairManifest(&o.Head); {
		case errors.Is(err, object.ErrMoved):
			if o, err = r.reread(o, &pace, err); o == nil {
				return err
			}
			continue
		case errors.Is(err, fault.ErrNotFound):
			// The object was lost. Unless it has been removed, calls that do not need the missing key still find it.
			if err := object.FailedRemoval(err); err != nil {
				return err
			}
			if o, err = r.reread(o, &pace, err); o == nil {
				return err
			}
			if losses++; losses == maxLosses {
				return fault.At(o.Key, "", errNotRemoved)
			}
			continue
		case err != nil:
			return err
		}
		o.needed = r.needed(o, refused)
		if _, differs := o.draft(""); !differs {
			return nil
		}
		err := txn.Commit(r.session, o)
		if taken, ok := errors.AsType[*duplicates](err); ok {
			for _, holder := range taken.holders {
				refused.taken[holder.WithoutToken()] = true
				r.reportDuplicate(r.indexes.Named(holder.Index), o.ID, holder.id)
			}
			continue
		}
		if !txn.Outraced(err) {
			return err
		}
		if o, err = r.reread(o, &pace, err); o == nil {
			return err
		}
	}
}

// reread starts a repair afresh after a rival's write. The result is nil if the object is gone or damaged by now.
func (r *rebuild) reread(o *repair, pace *session.Pacer, cause error) (*repair, error) {
	if err := pace.Retry(cause); err != nil {
		return nil, err
	}
	current, err := r.read([]string{o.ID})
	if err != nil || len(current) == 0 {
		return nil, err
	}
	return current[0], nil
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
func (r *rebuild) needed(o *repair, refused refusals) []claim {
	var all []claim
	for _, ix := range r.indexes.Objects.Model.Indexes {
		claims, err := claimsIn(ix, o.root)
		if err != nil && !refused.unfit[ix.Name] {
			refused.unfit[ix.Name], r.incomplete[ix.Name] = true, true
			r.problems.Add(fault.At(o.Key, "", err), 1)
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
	keys := r.indexes.Objects.Keys
	r.incomplete[ix.Name] = true
	r.problems.Add(fault.At(keys.Root(id), ix.Label, fault.New(fault.ErrDuplicate, "%q has the same value of %q", keys.Root(other), ix.Name)), 2)
}

// checkIndex removes every dead entry of an index, and reports each unique value that is held twice.
func (r *rebuild) checkIndex(name string) error {
	ix := r.indexes.Named(name)
	var last entry
	return r.indexes.eachLive(r.session, name, false, func(e entry) error {
		previous := last
		last = e
		if ix == nil || previous.id == "" || previous.id == e.id || previous.Value != e.Value || !ix.Exclusive(e.Value) {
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
