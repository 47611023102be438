package soak_test

import (
	"maps"
	"slices"
	"time"

	"github.com/automap/automap"
)

// This file arranges the races that chance alone brings about too seldom. The model judges them as any other calls.

// raceDeadline gives an object a deadline, and writes it again within a millisecond of that.
func (u *user[T]) raceDeadline(id int) {
	c := u.freshCopy(id)
	if c == nil || u.reprieve > 0 {
		return
	}
	at := now().add(u.between(3*time.Millisecond, 12*time.Millisecond))
	u.send(u.repo.Save, c, u.editUnindexed(c, expireAt(at)))
	if u.held[id] == nil {
		return
	}
	// The write is made ready first, so that it leaves on time.
	w := u.editUnindexed(c, pick(u.client, []lifetime{ttl(longLife), ttl(longLife), persist(), {}}))
	u.waitFor(at)
	if u.chance(0.3) {
		u.writeBeside(id, log)
	}
	u.send(u.repo.Save, c, w)
	u.fetch(fetchCall, id, automap.With(lazyPaths...))
}

// aim now and then waits for the deadline of an object that is about to be written.
func (c *client) aim(h *history) {
	at := instant(h.lastDeadline.Load())
	if at > now() && c.chance(c.aimRate) {
		c.waitFor(at)
	}
}

// waitFor waits until a deadline is at most a millisecond away, on either side.
func (c *client) waitFor(deadline instant) {
	c.tally.count(aimedWrite, ok)
	time.Sleep(time.Until(deadline.time()) + c.between(-time.Millisecond, time.Millisecond))
}

// consumeTwice deletes two copies of one object, as two workers would that take the same job.
func (u *user[T]) consumeTwice(id int) {
	for _, c := range []*replica[T]{u.freshCopy(id), u.freshCopy(id)} {
		if c != nil {
			u.commit(u.stageDeleting(c, u.newToken()))
		}
	}
}

// meddle now and then changes a field that a write has loaded and assigned, before that write is sent.
func (u *user[T]) meddle(id int, edits lazyEdits) {
	if len(edits.loaded) > 0 && u.chance(0.3) {
		u.writeBeside(id, pick(u.client, slices.Sorted(maps.Keys(edits.loaded))))
	}
}

// writeBeside calls a method that writes to a place, if there is one, as a rival would.
func (u *user[T]) writeBeside(id int, p place) {
	writers := slices.DeleteFunc(slices.Clone(methods), func(m method) bool { return m.change == nil || !slices.Contains(m.places, p) })
	if len(writers) > 0 {
		u.invoke(id, pick(u.client, writers), p, nil)
	}
}

// ambush makes it likely that the request which carries a write meets a fault. Most other requests only prepare it.
// The client's next call is then often cancelled too, so that it cannot find out what became of the write.
func (c *client) ambush(w *write) {
	if w.baseRev != "" {
		c.ambushText(w.baseRev)
	}
}

// ambushText is ambush for the next request that has a text as an argument.
func (c *client) ambushText(text string) {
	if c.chance(5 * c.faultRate) {
		c.network.ambush(text)
		c.cancelNext = c.chance(0.4)
	}
}
