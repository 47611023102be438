package soak_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/automap/automap"
)

// filter is a query, and its model.
type filter struct {
	query automap.Query
	takes contents
	// order lists the indexed places in which matches can differ. They sort the results, before the id does.
	order []place
}

// contents lists, for each place that a query asks about, the contents that match.
type contents map[place][]string

func (f filter) String() string {
	return fmt.Sprintf("%q (Field %q, Desc %t)", f.takes, f.query.Field, f.query.Desc)
}

func (f filter) matches(o object) bool {
	v := eagerView(o)
	return f.accepts(func(p place) string { return v[p] })
}

func (f filter) matchesState(s *state) bool {
	return f.accepts(func(p place) string { return s.content[p] })
}

func (f filter) accepts(contentOf func(place) string) bool {
	for p, takes := range f.takes {
		if !slices.Contains(takes, contentOf(p)) {
			return false
		}
	}
	return true
}

// compare gives the order of two matches. Each content that is indexed sorts by its length first, as a number does.
func (f filter) compare(a, b object) int {
	if f.query.Desc {
		a, b = b, a
	}
	first, second := eagerView(a), eagerView(b)
	for _, p := range f.order {
		if order := cmp.Or(len(first[p])-len(second[p]), cmp.Compare(first[p], second[p])); order != 0 {
			return order
		}
	}
	return a.fields().ID - b.fields().ID
}

// filters returns the queries that are made on a kind of collection.
func (k kind) filters() []filter {
	var all []filter
	for _, e := range emails {
		all = append(all, filter{automap.Query{Field: "email", In: []any{e}}, contents{email: {string(e)}}, nil})
	}
	var upToHere []string
	for _, g := range groups {
		upToHere = append(slices.Clip(upToHere), spellNumber(g))
		all = append(all, filter{automap.Query{Field: "group", In: []any{g}}, contents{group: {spellNumber(g)}}, nil})
		ranges := []automap.Query{{Field: "group", Max: g, Desc: true}}
		if k.hasRank {
			ranges = append(ranges,
				automap.Query{Field: "rank", Max: rankOf(g)}, automap.Query{Field: "since", Max: sinceOf(g)}, automap.Query{Field: "host", Max: hostOf(g)})
		}
		for _, q := range ranges {
			f := filter{query: q, takes: contents{group: upToHere}}
			if len(upToHere) > 1 {
				f.order = []place{group}
			}
			all = append(all, f)
		}
	}
	if k.hasTuples {
		for _, name := range tenants {
			all = append(all, tupleFilters(name)...)
		}
	}
	return all
}

// someFilter draws the query of the call that is running. One with a Where is counted under a name of its own.
func (u *user[T]) someFilter() filter {
	f := pick(u.client, u.filters())
	if f.query.Where != nil {
		u.call += byWhere
	}
	return f
}

// sawHits records the answer to a query that leaves out no match.
func (u *user[T]) sawHits(r result, f filter, hits []*T) {
	for _, hit := range hits {
		u.checkHit(f, asObject(hit))
	}
	missing := u.sawEach(r, hits)
	// An object can be missed while it moves from one matching value to another.
	if len(f.order) > 0 {
		return
	}
	for _, id := range missing {
		u.histories[id].sawNo(r, "object with "+f.String(), f.matchesState)
	}
}

func (c *client) checkHit(f filter, o object) {
	if !f.matches(o) {
		c.report(wrongHit, "%s %s of %s gave %s", c.name, c.call, f, eagerView(o))
	}
}

func (u *user[T]) find(int) {
	f := u.someFilter()
	var hits []*T
	r := u.ask(func(ctx context.Context) (err error) {
		hits, _, err = u.repo.Find(ctx, f.query, u.somePaths()...)
		return err
	})
	if r.outcome == ok {
		u.sawHits(r, f, hits)
	}
}

func (u *user[T]) fetchBy(int) {
	f := pick(u.client, slices.DeleteFunc(u.filters(), func(f filter) bool { return len(f.query.In) != 1 || f.query.Where != nil }))
	var hit *T
	r := u.ask(func(ctx context.Context) (err error) {
		hit, err = u.repo.FetchBy(ctx, f.query.Field, f.query.In[0], u.somePaths()...)
		return err
	})
	for id, h := range u.histories {
		if r.outcome == ok && asObject(hit).fields().ID == id {
			u.used(h, r)
		} else if r.outcome != ok && r.hadFailedStep() {
			u.maySlide(h, r)
		}
	}
	switch r.outcome {
	case ok:
		u.checkHit(f, asObject(hit))
		u.sawEach(r, []*T{hit})
	case notFound:
		u.sawHits(r, f, nil)
	default:
	}
}

// count does not learn which objects were counted, so it tells of each only if that was all or none.
func (u *user[T]) count(int) {
	f := u.someFilter()
	var n int
	r := u.ask(func(ctx context.Context) (err error) {
		n, err = u.repo.Count(ctx, f.query)
		return err
	})
	switch {
	case r.outcome != ok:
	case n == 0:
		u.sawHits(r, f, nil)
	case n == len(ids):
		for _, h := range u.histories {
			h.add(event{result: r, needs: present, holds: f.matchesState, detail: "saw " + f.String()})
		}
	case n > len(ids):
		u.report(wrongHit, "%s Count of %s gave %d", u.name, f, n)
	}
}

func (u *user[T]) updateWhere(int) {
	f, life := u.someFilter(), u.someLifetime()
	var attempts []attempt[T]
	var n int
	r := u.ask(func(ctx context.Context) (err error) {
		edit := u.editing(&attempts, life)
		n, err = u.repo.UpdateWhere(ctx, f.query, func(value *T) error {
			u.checkHit(f, asObject(value))
			return edit(value)
		}, slices.Concat(life.options, u.somePaths())...)
		return err
	})
	// Only the last attempt on each object can have been stored.
	var last []attempt[T]
	for i, a := range attempts {
		if i+1 < len(attempts) && attempts[i+1].write.history == a.write.history {
			a.write.record(a.within(r, retried), "")
		} else {
			last = append(last, a)
		}
	}
	if n > len(last) {
		u.report(wrongHit, "%s UpdateWhere of %s counted %d objects, and edited %d", u.name, f, n, len(last))
	}
	for _, a := range last {
		e := a.write.event(a.within(r, r.outcome).openEnded())
		e.certainty = shareOf(n, len(last), r)
		a.write.history.add(e)
		if life.deadline == nil {
			u.maySlide(a.write.history, a.within(r, r.outcome))
		}
	}
}

func (u *user[T]) deleteWhere(int) {
	f := u.someFilter()
	var n int
	r := u.ask(func(ctx context.Context) (err error) {
		n, err = u.repo.DeleteWhere(ctx, f.query)
		return err
	})
	for _, h := range u.histories {
		h.add(event{
			result: r.openEnded(), certainty: shareOf(n, len(ids), r), deletes: true,
			detail: fmt.Sprintf("deletes %d with %s", n, f),
			needs:  present, holds: f.matchesState, apply: func(s *state) { *s = state{} },
		})
	}
}

// shareOf tells whether one of the candidates was written, given how many a call says that it wrote.
func shareOf(written, candidates int, r result) certainty {
	switch {
	case written >= candidates:
		return once
	case written == 0 && r.outcome != unknown:
		return noEffect
	}
	return atMostOnce
}

func (u *user[T]) rebuild(ctx context.Context) error { return u.repo.Reindex(ctx) }

// reindex changes no object, unless an index has been evicted.
func (u *user[T]) reindex(int) {
	var err error
	r := u.ask(func(ctx context.Context) error {
		err = u.repo.Reindex(ctx)
		return err
	})
	u.rebuilds.add(event{result: r})
	if r.outcome == duplicate {
		u.report(heldTwice, "%s to %s %s: %v", r.start, r.end, u.name, err)
	}
}
