package soak_test

import (
	"context"
	"maps"

	"github.com/automap/automap"
)

const sharedTagCommit = "Commit of several ids, under WithHashTagsBefore"

// staged is one object's share of a Commit. The zero value is no share.
type staged struct {
	change automap.Change
	write  *write
	// settle records how the Commit ended.
	settle func(result)
}

func (u *user[T]) stage(id int, token string) staged {
	c := u.held[id]
	if c == nil || u.chance(0.8) {
		c = u.freshCopy(id)
	}
	switch {
	case c == nil:
		c = newCopy[T](id)
	case u.chance(0.25):
		return u.stageDeleting(c, token)
	}
	w := u.edit(c, token, u.someLifetime())
	return staged{u.repo.Saving(c.value, w.lifetime.options...), w, func(r result) { u.settle(c, w, r) }}
}

func (u *user[T]) stageDeleting(c *replica[T], token string) staged {
	o := asObject(c.value)
	w := &write{
		role: deletes, history: u.histories[o.fields().ID], token: token, baseRev: o.Rev(),
		lazyEdits: newLazyEdits(), discarded: maps.Clone(c.loaded),
	}
	return staged{u.repo.Deleting(c.value), w, func(r result) { u.settle(c, w, r) }}
}

func (u *user[T]) commitDeleting(id int) {
	if c := u.heldCopy(id); c != nil {
		u.commit(u.stageDeleting(c, u.newToken()))
	}
}

// commitSeveral changes the objects with one id in each collection, which share a slot on a cluster. Where all
// ids do, and elsewhere, it may take objects with other ids instead.
func (u *user[T]) commitSeveral(id int) {
	token := u.newToken()
	var parts []staged
	if u.sharded && !u.sharedTag || u.chance(0.5) {
		for _, c := range u.callers {
			parts = append(parts, c.stage(id, token))
		}
	} else {
		if u.sharedTag {
			u.call = sharedTagCommit
		}
		for _, id := range ids {
			parts = append(parts, pick(u.client, u.callers).stage(id, token))
		}
	}
	u.random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	u.commit(parts...)
}

func (c *client) commit(parts ...staged) {
	var changes []automap.Change
	var writes []*write
	for _, p := range parts {
		changes, writes = append(changes, p.change), append(writes, p.write)
	}
	guardMoves(writes...)
	target := pick(c, writes)
	c.aim(target.history)
	c.ambush(target)
	r, repeated := c.askUntilKnown(func(ctx context.Context) error { return automap.Commit(ctx, changes...) })
	for _, p := range parts {
		p.settle(r)
		if repeated {
			p.write.recordResending(r)
		}
		if len(parts) == 1 {
			p.write.recordRefusal(r)
		}
	}
}
