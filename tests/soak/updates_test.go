package soak_test

import (
	"context"
	"slices"

	"github.com/automap/automap"
)

// attempt is one run of a callback: the copy that it edited, the write that this makes, and when it returned.
type attempt[T any] struct {
	copy  *replica[T]
	write *write
	ended instant
	// cachedView is set if the copy may have come from the cache unchecked. It must be current only if the write is stored.
	cachedView *event
}

// within returns the part of a call in which the attempt's write can have taken place.
func (a attempt[T]) within(r result, o outcome) result {
	r.start, r.outcome = a.ended, o
	return r
}

// soFar is the result of the part of a call that came before a callback.
func (c *client) soFar(start instant) result {
	return result{client: c.name, call: c.call + " reads", start: start, end: now(), outcome: ok, respelled: c.respelled, trouble: c.trouble}
}

// editing returns a callback that records the object that it gets, edits it, and adds to attempts. Make it just
// before its call.
func (u *user[T]) editing(attempts *[]attempt[T], life lifetime) func(*T) error {
	start := now()
	return func(value *T) error {
		o := asObject(value)
		h := u.histories[o.fields().ID]
		var view *event
		switch {
		case o.fields().Stamp == "":
			h.sawNothing(u.soFar(start))
		case u.cached:
			view = new(objectEvent(u.soFar(start), o))
		default:
			h.sawObject(u.soFar(start), o)
		}
		c := replicaOf(value)
		w := u.edit(c, u.newToken(), life)
		u.aim(h)
		u.ambush(w)
		*attempts = append(*attempts, attempt[T]{c, w, now(), view})
		return nil
	}
}

// settleAttempts records that the last attempt ended as the call did, and that no earlier one was stored.
func (u *user[T]) settleAttempts(attempts []attempt[T], r result) {
	for i, a := range attempts {
		if i < len(attempts)-1 {
			a.write.record(a.within(r, retried), "")
		} else {
			u.settle(a.copy, a.write, a.within(r, r.outcome))
		}
		if i == len(attempts)-1 && r.outcome == ok && a.cachedView != nil {
			a.write.history.add(*a.cachedView)
		}
	}
}

// updater is Update or Upsert.
type updater[T any] func(context.Context, string, func(*T) error, ...automap.Option) (*T, error)

func (u *user[T]) updateWith(update updater[T], id int, options ...automap.Option) result {
	life := u.someLifetime()
	options = slices.Concat(options, life.options, u.somePaths())
	var attempts []attempt[T]
	r := u.ask(func(ctx context.Context) error {
		_, err := update(ctx, u.spell(id), u.editing(&attempts, life), options...)
		return err
	})
	u.settleAttempts(attempts, r)
	return r
}

func (u *user[T]) update(id int) {
	r := u.updateWith(u.repo.Update, id)
	if r.outcome == notFound {
		u.histories[id].sawNothing(r)
	}
	u.histories[id].forbid(r, conflict, exists)
}

func (u *user[T]) upsert(id int) {
	u.histories[id].forbid(u.updateWith(u.repo.Upsert, id), conflict, exists, notFound)
}

func (u *user[T]) updateIfRev(id int) {
	rev, found := u.heldRev(id)
	if !found {
		return
	}
	r := u.updateWith(u.repo.Update, id, automap.IfRev(rev))
	asked := &write{role: saves, history: u.histories[id], baseRev: rev}
	asked.recordRefusal(r)
	if r.outcome == ok {
		asked.history.add(event{result: r, needs: present, detail: "saw rev " + rev, holds: func(s *state) bool { return s.isAt(rev) }})
	}
}

// forbid makes the history impossible if a call ended in a way that it should have dealt with itself.
func (h *history) forbid(r result, forbidden ...outcome) {
	if slices.Contains(forbidden, r.outcome) {
		h.add(impossibleAnswer(r))
	}
}
