package soak_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/automap/automap"
)

// replica is a client's copy of an object.
type replica[T any] struct {
	value *T
	// loaded is what the copy has read of its lazy fields, with its own saved changes.
	loaded view
	// everInMemory also has the places that the copy has assigned, or written through their own handle.
	everInMemory view
}

func replicaOf[T any](value *T) *replica[T] {
	return &replica[T]{value, lazyView(asObject(value)), view{}}
}

// sawObject records that a call read a whole object.
func (h *history) sawObject(r result, o object) { h.add(objectEvent(r, o)) }

func objectEvent(r result, o object) event {
	rev, v := o.Rev(), eagerView(o)
	maps.Copy(v, lazyView(o))
	return event{
		result: r, needs: present, saw: v, detail: fmt.Sprintf("saw rev %s %s", rev, v),
		holds: func(s *state) bool { return s.isAt(rev) && s.shows(v) },
	}
}

// sawPlaces records that a call read a part of an object.
func (h *history) sawPlaces(r result, v view) {
	h.add(event{result: r, needs: present, saw: v, detail: "saw " + v.String(), holds: func(s *state) bool { return s.shows(v) }})
}

// sawNothing records that a call found no object.
func (h *history) sawNothing(r result) {
	h.add(event{result: r, needs: absent, misses: true, detail: "saw no object"})
}

// sawNo records that a call found either no object, or one that lacks what it looked for.
func (h *history) sawNo(r result, what string, has func(*state) bool) {
	h.add(event{result: r, misses: true, detail: "saw no " + what, holds: func(s *state) bool { return !has(s) }})
}

// sawIfAny records the answer of a call that gives an object, nil or ErrNotFound.
func sawIfAny[T any](h *history, r result, value *T) {
	switch {
	case r.outcome == ok && value != nil:
		h.sawObject(r, asObject(value))
	case r.outcome == ok, r.outcome == notFound:
		h.sawNothing(r)
	}
}

// somePaths returns an option that loads none, some or all of the lazy fields.
func (c *client) somePaths() []automap.Option {
	share := pick(c, []float64{0, 0.3, 1})
	paths := slices.DeleteFunc(slices.Clone(lazyPaths), func(string) bool { return !c.chance(share) })
	if len(paths) == 0 {
		return nil
	}
	return []automap.Option{automap.With(paths...)}
}

// fetch returns a fresh copy, which the client then holds, or nil.
func (u *user[T]) fetch(name string, id int, options ...automap.Option) (*replica[T], result) {
	var value *T
	r := u.askAs(name, func(ctx context.Context) (err error) {
		value, err = u.repo.Fetch(ctx, u.spell(id), options...)
		return err
	})
	sawIfAny(u.histories[id], r, value)
	u.used(u.histories[id], r)
	if r.outcome != ok {
		return nil, r
	}
	u.held[id] = replicaOf(value)
	return u.held[id], r
}

// freshCopy fetches an object that another call needs. It can return nil.
func (u *user[T]) freshCopy(id int) *replica[T] {
	fetched, _ := u.fetch(fetchCall, id, u.somePaths()...)
	return fetched
}

// heldCopy returns the copy that the client has, however stale, or else a fresh one.
func (u *user[T]) heldCopy(id int) *replica[T] {
	if held := u.held[id]; held != nil {
		return held
	}
	return u.freshCopy(id)
}

func (u *user[T]) fetchSome(id int)  { u.fetch(u.call, id, u.somePaths()...) }
func (u *user[T]) fetchWhole(id int) { u.fetch(u.call, id, automap.With(lazyPaths...)) }

func (u *user[T]) fetchWithOwner(id int) {
	if fetched, r := u.fetch(u.call, id, automap.With("owner")); fetched != nil {
		ref := asObject(fetched.value).fields().Owner
		u.sawOwner(r, ref, ref.Value())
	}
}

func (u *user[T]) loadOwner(id int) {
	held := u.heldCopy(id)
	if held == nil {
		return
	}
	ref := asObject(held.value).fields().Owner
	var target *plain
	r := u.ask(func(ctx context.Context) (err error) {
		target, err = ref.Load(ctx, u.somePaths()...)
		return err
	})
	u.sawOwner(r, ref, target)
}

func (c *client) sawOwner(r result, ref automap.Ref[plain], target *plain) {
	if !ref.IsZero() {
		sawIfAny(c.owners.histories[int(number(ref.ID()))], r, target)
	}
}

func (u *user[T]) fetchMany(int) {
	var values []*T
	r := u.ask(func(ctx context.Context) (err error) {
		var spelled []string
		for _, id := range ids {
			spelled = append(spelled, u.spell(id))
		}
		values, err = u.repo.FetchMany(ctx, spelled, u.somePaths()...)
		return err
	})
	for i, id := range ids {
		if r.outcome == ok {
			sawIfAny(u.histories[id], r, values[i])
		}
		if r.outcome == ok && values[i] != nil {
			u.used(u.histories[id], r)
		} else {
			u.maySlide(u.histories[id], r)
		}
	}
}

// all relies on the promise that All leaves out only an object that was missing at some time during the call.
func (u *user[T]) all(int) {
	var values []*T
	r := u.ask(func(ctx context.Context) (err error) {
		values, err = collect(u.repo.All(ctx, u.somePaths()...))
		return err
	})
	if r.outcome != ok {
		return
	}
	for _, id := range u.sawEach(r, values) {
		u.histories[id].sawNothing(r)
	}
}

// sawEach records the objects that a call gave, and returns the ids of the others.
func (u *user[T]) sawEach(r result, values []*T) (missing []int) {
	missing = slices.Clone(ids)
	for _, value := range values {
		o := asObject(value)
		id := o.fields().ID
		if !slices.Contains(missing, id) {
			u.report(wrongHit, "%s %s gave the id %d twice, or nobody stored it", u.name, r.call, id)
			continue
		}
		missing = slices.DeleteFunc(missing, func(other int) bool { return other == id })
		u.histories[id].sawObject(r, o)
	}
	return missing
}

func (u *user[T]) exists(id int) {
	var there bool
	r := u.ask(func(ctx context.Context) (err error) {
		there, err = u.repo.Exists(ctx, u.spell(id))
		return err
	})
	switch {
	case r.outcome != ok:
	case there:
		u.histories[id].add(event{result: r, needs: present, detail: "saw the object"})
	default:
		u.histories[id].sawNothing(r)
	}
}

func (u *user[T]) deadline(id int) {
	var t time.Time
	r := u.ask(func(ctx context.Context) (err error) {
		t, err = u.repo.Deadline(ctx, u.spell(id))
		return err
	})
	at := never
	if !t.IsZero() {
		at = instant(t.UnixNano())
	}
	switch r.outcome {
	case ok:
		u.histories[id].add(event{
			result: r, needs: present, detail: "saw the deadline " + spellDeadline(at),
			holds: func(s *state) bool { return s.expiresAt(at) },
		})
	case notFound:
		u.histories[id].sawNothing(r)
	default:
	}
}
