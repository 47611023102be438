package soak_test

import (
	"context"
	"slices"
	"strings"

	"github.com/automap/automap"
)

// writer is Save or Replace.
type writer[T any] func(context.Context, *T, ...automap.Option) error

// send stores an edited copy.
func (u *user[T]) send(store writer[T], c *replica[T], w *write, options ...automap.Option) {
	options = slices.Concat(options, w.lifetime.options)
	u.aim(w.history)
	u.ambush(w)
	r, repeated := u.askUntilKnown(func(ctx context.Context) error { return store(ctx, c.value, options...) })
	u.settle(c, w, r)
	w.recordRefusal(r)
	u.judgeDuplicate(asObject(c.value).fields().ID, w, r)
	if repeated {
		w.recordResending(r)
	}
}

func (u *user[T]) save(c *replica[T]) {
	if c != nil {
		u.send(u.repo.Save, c, u.edit(c, u.newToken(), u.someLifetime()))
	}
}

func (u *user[T]) saveNew(id int)   { u.save(newCopy[T](id)) }
func (u *user[T]) saveFresh(id int) { u.save(u.freshCopy(id)) }
func (u *user[T]) saveHeld(id int)  { u.save(u.heldCopy(id)) }

func (u *user[T]) saveUnchanged(id int) {
	c := u.heldCopy(id)
	if c == nil {
		return
	}
	w := &write{role: saves, history: u.histories[id], baseRev: asObject(c.value).Rev()}
	r := u.ask(func(ctx context.Context) error { return u.repo.Save(ctx, c.value) })
	w.recordRefusal(r)
	u.used(w.history, r)
	if r.outcome == ok {
		w.history.add(event{result: r, needs: present, detail: "saw rev " + w.baseRev, holds: func(s *state) bool { return s.isAt(w.baseRev) }})
	}
}

func (u *user[T]) plan(id int) {
	c := u.heldCopy(id)
	if c == nil {
		return
	}
	delete(u.held, id)
	w := u.edit(c, u.newToken(), u.someLifetime())
	e := w.event(u.ask(func(ctx context.Context) error {
		_, err := u.repo.Plan(ctx, c.value, w.lifetime.options...)
		return err
	}))
	e.certainty = noEffect
	w.history.add(e)
}

func (u *user[T]) replace(id int) {
	c := newCopy[T](id)
	w := u.edit(c, u.newToken(), u.someLifetime())
	w.role = replaces
	u.send(u.repo.Replace, c, w)
}

// heldRev returns the rev of the client's copy, for IfRev, and whether there is one.
func (u *user[T]) heldRev(id int) (string, bool) {
	c := u.heldCopy(id)
	if c == nil {
		return "", false
	}
	return asObject(c.value).Rev(), true
}

func (u *user[T]) replaceIfRev(id int) {
	rev, found := u.heldRev(id)
	if !found {
		return
	}
	c := newCopy[T](id)
	w := u.edit(c, u.newToken(), u.someLifetime())
	w.role, w.baseRev = saves, rev
	u.send(u.repo.Replace, c, w, automap.IfRev(rev))
}

func (u *user[T]) delete(id int) {
	r, keysRemain := u.deleteAt(id, "")
	// An outraced Delete goes in steps, and whoever is not sure that they have ended is to call it again.
	if keysRemain || r.outcome == unknown && r.call == outracedDeleteCall {
		u.beside(deleteCall, func() {
			for keysRemain = true; keysRemain || r.outcome != ok; {
				r, keysRemain = u.deleteAt(id, "")
			}
		})
	}
}

func (u *user[T]) deleteIfRev(id int) {
	if rev, found := u.heldRev(id); found {
		u.deleteAt(id, rev, automap.IfRev(rev))
	}
}

// deleteAt deletes an object if it is at a rev, or at any if rev is empty. A missing object is no error.
func (u *user[T]) deleteAt(id int, rev string, options ...automap.Option) (r result, keysRemain bool) {
	h := u.histories[id]
	u.aim(h)
	r = u.ask(func(ctx context.Context) error {
		err := u.repo.Delete(ctx, u.spell(id), options...)
		keysRemain = err != nil && strings.Contains(err.Error(), "keys remain")
		return err
	})
	e := event{
		result: r, deletes: true, invalidates: true, detail: "deletes " + rev,
		holds: func(s *state) bool { return rev == "" || s.isAt(rev) },
		apply: func(s *state) { *s = state{} },
	}
	switch {
	case r.outcome == ok:
	case keysRemain:
		// The keys may be those of an earlier Delete.
		e.certainty = atMostOnce
	case r.outcome == unknown:
		e.certainty, e.end = atMostOnce, never
	case r.outcome == conflict && rev != "":
		e = event{result: r, detail: e.detail, needs: present, holds: func(s *state) bool { return s.mayHaveLeft(rev) }}
	case r.outcome == failed, r.outcome == wrong:
		e.certainty = noEffect
	default:
		e = impossibleAnswer(r)
	}
	h.add(e)
	return r, keysRemain
}
