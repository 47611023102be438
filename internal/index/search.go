package index

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/read"
)

// Search finds the objects for a query. An entry may be merely claimed, or dead, so it is only a hint: the search
// reads the object, and checks that it has the value.
type Search struct {
	// Selection is the fields to load with each object. WithRefs asks to load the targets of its Refs too.
	Selection model.Selection
	WithRefs  bool
	// Problems holds the damaged objects that the search has passed over.
	Problems fault.Problems

	scan
	query  Query
	index  *model.Index
	ranges []lexRange
	// spare holds the other indexes that serve the query, until the first read.
	spare []*model.Index
	// missed says that some entry has led to no object.
	missed bool
	// done holds the ids whose further entries can give nothing: the object has been given or reported, or its first
	// match lies behind the scan. An object has an entry for each value of a slice, and must not be read for each.
	done map[string]bool
}

// FirstMatch returns the first of a root's values that the query takes, in the query's order.
func (q *Search) FirstMatch(root reflect.Value) (value string, ok bool) {
	values, _ := q.index.Values(root)
	if q.desc {
		slices.Reverse(values)
	}
	for _, value := range values {
		member := value + "\x00"
		i, exact := slices.BinarySearchFunc(q.ranges, "["+member, func(r lexRange, bound string) int { return strings.Compare(r.min, bound) })
		if exact || i > 0 && q.ranges[i-1].holds(member) {
			return value, true
		}
	}
	return "", false
}

// Each gives fn the objects that match, each once, up to the query's limit. It returns the cursor after the last one
// if there may be more.
func (q *Search) Each(fn func(id string, root reflect.Value) error) (cursor string, err error) {
	defer func() {
		// An error may be that the index is not this repository's to judge.
		if !errors.Is(err, fault.ErrInvalid) {
			q.indexes.sweep(q.session, 0)
		}
	}()
	limit, given := q.query.Limit, 0
	// exact says that each entry so far has given an object, so the number of entries still needed is known.
	exact := func() bool { return limit > 0 && !q.missed }
	var entries []entry
	for {
		if len(entries) == 0 {
			size := object.BatchSize
			if exact() {
				// One more than is needed shows whether there is a next page.
				size = min(size, limit-given+1)
			}
			if entries, err = q.next(size); err != nil || len(entries) == 0 {
				return "", err
			}
		}
		n := len(entries)
		if exact() {
			n = min(n, limit-given)
		}
		hits, err := q.hits(entries[:n])
		if err != nil {
			return "", err
		}
		for _, hit := range hits {
			e := entries[0]
			entries = entries[1:]
			switch {
			case q.done[e.id]:
			case hit.passed:
				q.done[e.id] = true
			case hit.damage != nil:
				q.done[e.id] = true
				q.Problems.Add(hit.damage, 1)
			case hit.root.IsValid():
				q.done[e.id] = true
				given++
				if err := fn(e.id, hit.root); err != nil {
					return "", err
				}
				if given == limit {
					return q.cursor(e, entries), nil
				}
			}
		}
	}
}

// cursor returns the cursor after the last entry that gave an object, or "" if no other object can follow.
func (q *Search) cursor(last entry, unread []entry) string {
	if len(q.rest) == 0 && !slices.ContainsFunc(unread, func(e entry) bool { return e.id != last.id }) {
		return ""
	}
	return cursorAfter(last)
}

// hit is what an entry leads to: an object that the query finds by that entry, a damaged object, or neither.
type hit struct {
	root   reflect.Value
	damage error
	// passed says that the query finds the object by a value which the scan has left behind.
	passed bool
}

// candidate is an object that some entry names.
type candidate struct {
	*read.Load
	// value is the first of the object's values that the query takes, if it matches.
	value   string
	matches bool
}

// hits returns a hit for each entry. An entry that leads nowhere is removed if it is dead.
func (q *Search) hits(entries []entry) ([]hit, error) {
	candidates, err := q.fetch(entries)
	if err != nil {
		return nil, err
	}
	hits := make([]hit, len(entries))
	var suspects []entry
	var suspectHits []*hit
	for i, e := range entries {
		if q.skips(e) {
			q.missed = true
			continue
		}
		c := candidates[e.id]
		if c.matches && c.value == e.Value {
			hits[i].root = c.Value
			continue
		}
		q.missed = true
		if c.Load != nil && c.Failed() {
			hits[i].damage = c.Err
		}
		hits[i].passed = q.index.Many && c.matches && q.precedes(c.value, e.Value)
		// An object with many values is found by the first, so its other entries are no sign of anything wrong.
		if !c.matches || !q.index.Many {
			suspects = append(suspects, e)
			suspectHits = append(suspectHits, &hits[i])
		}
	}
	states, err := q.indexes.prune(q.session, suspects)
	for i, state := range states {
		if state == dead {
			// The damaged object no longer has that value, so it is no concern of this query.
			suspectHits[i].damage = nil
		}
	}
	return hits, err
}

// skips reports whether an entry is a further one of an object that is done. Only the index of a slice skips those: in any
// other, a second entry of one object is probably dead, and worth checking.
func (q *Search) skips(e entry) bool { return q.index.Many && q.done[e.id] }

// precedes reports whether one value comes before another, different one in the query's order.
func (q *Search) precedes(a, b string) bool { return a < b != q.desc }

// fetch reads the objects that some entries name, and returns them by id.
func (q *Search) fetch(entries []entry) (map[string]candidate, error) {
	var ids []string
	candidates := map[string]candidate{}
	for _, e := range entries {
		if _, listed := candidates[e.id]; !listed && e.id != "" && !q.skips(e) {
			candidates[e.id] = candidate{}
			ids = append(ids, e.id)
		}
	}
	fetchEach := q.indexes.Loader.FetchEachWithoutRefs
	if q.WithRefs {
		fetchEach = q.indexes.Loader.FetchEachApart
	}
	// An entry may be newer than what a client-side cache knows of its object, so nothing stale is allowed.
	loads, err := fetchEach(q.session, ids, read.Request{Selection: q.Selection})
	if err != nil {
		return nil, err
	}
	for i, l := range loads {
		if l.Failed() && !fault.IsDamage(l.Err) {
			return nil, l.Err
		}
		c := candidate{Load: l}
		if l.Value.IsValid() {
			c.value, c.matches = q.FirstMatch(l.Value)
		}
		candidates[ids[i]] = c
	}
	return candidates, nil
}

// Count returns how many objects have a live entry that matches, up to the query's limit.
func (q *Search) Count() (count int, err error) {
	// Whether an object came before the cursor depends on its other values, which only the object tells.
	if q.index.Many && q.query.After != "" {
		_, err := q.Each(func(string, reflect.Value) error {
			count++
			return nil
		})
		return count, err
	}
	for {
		entries, err := q.next(pageSize)
		if err != nil || len(entries) == 0 {
			return count, err
		}
		entries = slices.DeleteFunc(entries, q.skips)
		states, err := q.indexes.prune(q.session, entries)
		if err != nil {
			return 0, err
		}
		for i, state := range states {
			switch e := entries[i]; {
			case q.done[e.id]:
			case state == damaged:
				q.done[e.id] = true
				q.Problems.Add(q.indexes.damage(e), 1)
			case state == live:
				q.done[e.id] = true
				count++
				if count == q.query.Limit {
					return count, nil
				}
			}
		}
	}
}
