package admin

import (
	"context"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
)

type finder struct {
	*Collection
	session *session.Session
	index   Index
	// terms has one for each of the index's first columns.
	terms []Term
	// sealed says that the index had its sentinel at the start, and so must have it at each read.
	sealed bool
	found  spool.Distinct
	// counted has the ids so far if there is a limit, and so at most that many.
	counted map[string]bool
	limit   int
	damage  fault.Problems
}

// Find gives visit the id of each object that has a live entry for all the terms, once and in the order of the index.
// A limit of zero is none. It writes nothing. It gives no id if the index may be incomplete, and after the healthy objects
// it returns ErrCorrupt for any damaged ones.
func (c *Collection) Find(ctx context.Context, terms []Term, limit int, visit func(id string) error) error {
	if limit < 0 {
		return fault.New(fault.ErrInvalid, "--limit is negative")
	}
	f := &finder{Collection: c, session: c.begin(ctx), counted: map[string]bool{}, limit: limit}
	defer f.found.Reset()
	if err := f.chooseIndex(terms); err != nil {
		return fault.Classify(err)
	}
	if err := f.search(); err != nil {
		return fault.Classify(err)
	}
	return f.damage.Join(f.found.Each(visit))
}

// chooseIndex sets the index, which is built, and the terms in its order.
func (f *finder) chooseIndex(terms []Term) error {
	byPath := map[string]Term{}
	for _, term := range terms {
		if _, twice := byPath[term.Path]; twice {
			return fault.New(fault.ErrInvalid, "the field %q is given twice: keep one value", term.Path)
		}
		byPath[term.Path] = term
	}
	if len(terms) == 0 {
		return fault.New(fault.ErrInvalid, "no field is given: pass FIELD=VALUE, or list all objects with ls")
	}
	states, err := f.store.Indexes.Registry(f.session)
	if err != nil {
		return err
	}
	if len(states) == 0 {
		// A wrong prefix is the likelier cause, and IDs names it.
		if err := f.IDs(f.session.Context, func(string) error { return nil }); err != nil {
			return err
		}
		return fault.New(fault.ErrInvalid, "the collection %q has no indexes on record: if its model has some, call Reindex", f.name)
	}
	switch f.index, err = f.indexFor(describeIndexes(states), byPath); {
	case err != nil:
		return err
	case f.index.Pending():
		return errNotBuilt(f.index)
	case !f.index.Usable():
		return fault.Errorf("the index on %q has the signature %q, which this release does not know: update the command", f.index.Name, f.index.State)
	}
	for _, path := range f.index.Paths[:len(terms)] {
		f.terms = append(f.terms, byPath[path])
	}
	return nil
}

func errNotBuilt(ix Index) error {
	return fault.New(fault.ErrNeedsReindex, "the index on %q is not built: call Reindex", ix.Name)
}

// search collects the ids.
func (f *finder) search() error {
	values, err := f.encodedValues()
	if err != nil {
		return err
	}
	if f.sealed, err = f.requireWhole(f.session, f.index); err != nil {
		return err
	}
	for _, value := range values {
		lookup := f.store.Indexes.Lookup(f.index.Name, value, f.index.Tuple)
		for !lookup.Done && !f.isFull() {
			if err := f.readPage(lookup); err != nil {
				return err
			}
		}
	}
	// An import or a Reindex under another signature may have begun meanwhile.
	if built, err := f.stillBuilt(f.session, f.index); built || err != nil {
		return err
	}
	return errNotBuilt(f.index)
}

// encodedValues returns, in order, each way that a matching entry can start.
func (f *finder) encodedValues() (values []string, err error) {
	for i, term := range f.terms {
		parts, err := term.encodings(f.index, f.index.Columns[i])
		if err != nil {
			return nil, err
		}
		values = model.JoinEach(values, parts)
	}
	slices.Sort(values)
	return values, nil
}

func (f *finder) isFull() bool { return f.limit > 0 && len(f.counted) == f.limit }

func (f *finder) readPage(lookup *index.Lookup) error {
	members, sealed, err := lookup.Next(f.session)
	if err != nil {
		return err
	}
	if f.sealed && !sealed {
		return errEvicted(f.index)
	}
	judged, err := f.store.Indexes.Judge(f.session, f.index.Name, members)
	if err != nil {
		return err
	}
	for _, damage := range judged.Damage {
		f.damage.Add(damage, 1)
	}
	if hidden, err := f.heldElsewhere(f.session, judged.Dead); err != nil {
		return err
	} else if hidden.found() {
		return fault.New(fault.ErrInvalid, "%s", f.wrongHashTags(hidden.rootKey))
	}
	matches, err := f.withoutNearMisses(judged.Live)
	for i := 0; err == nil && i < len(matches) && !f.isFull(); i++ {
		if f.limit > 0 {
			f.counted[matches[i].ID] = true
		}
		err = f.found.Add(matches[i].ID)
	}
	return err
}

// withoutNearMisses drops the entries that were looked up for the sake of a float32, and are those of a float64.
func (f *finder) withoutNearMisses(entries []index.Recorded) ([]index.Recorded, error) {
	var doubtful []Term
	for i, term := range f.terms {
		if term.roundsAsFloat32(f.index.Columns[i]) {
			doubtful = append(doubtful, term)
		}
	}
	if len(doubtful) == 0 {
		return entries, nil
	}
	roots := make([]session.Reply, len(entries))
	_, err := f.session.AskEach(len(entries), func(i int) []session.Query {
		return []session.Query{roots[i].To(layout.Op(backend.Get, f.keys.Root(entries[i].ID)))}
	})
	var matches []index.Recorded
	for i, root := range roots {
		if root.Present() && !slices.ContainsFunc(doubtful, func(t Term) bool { return t.contradictedBy(root.Text()) }) {
			matches = append(matches, entries[i])
		}
	}
	return matches, err
}
