package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
)

const (
	// settleAttempts takes about two seconds if the server does not answer.
	settleAttempts = 12
	// createLookups is how often a create that has not arrived is looked for.
	createLookups = 5
)

// verdict is what an object's state says about a write whose reply was lost. A greater one is more certain.
type verdict int

const (
	unknowable verdict = iota
	// unseen is a create that is not there. It may yet arrive, or the object may have been deleted again.
	unseen
	// gone is a deleted object. Who deleted it cannot be told.
	gone
	// open is not applied so far, but the write may still be on its way.
	open
	// overtaken is not applied, and never can be.
	overtaken
	applied
)

func (p *part) judge(token string, exists bool, meta layout.Meta) verdict {
	complete := len(meta.Revs) < layout.History*layout.TokenSize
	switch {
	case len(p.ops) == 0:
		return unknowable
	case meta.Remembers(token), p.role == deletes && strings.HasPrefix(meta.Deleted, token):
		return applied
	case p.role == creates && exists && !complete:
		return unknowable
	case p.role == creates:
		return unseen
	case p.role == deletes && !exists:
		return gone
	case !exists:
		return unknowable
	case p.role == savesItem && meta.Fence == p.meta.Fence && (meta.Remembers(p.meta.Rev) || p.meta.Rev == "" && complete):
		return open
	case meta.Rev == p.meta.Rev && p.role != savesItem:
		return open
	case p.role == deletes && p.meta.Rev == "" && !p.idempotent:
		// With no rev to look for, an object that was changed looks like one that was deleted and created again.
		return unknowable
	case meta.Remembers(p.meta.Rev) || p.meta.Rev == "" && complete:
		return overtaken
	case p.role == deletes && complete:
		return gone
	}
	return unknowable
}

// lookup judges a transaction by all its objects. They are written together, so the most certain verdict holds.
func (c *Call) lookup(t *transaction) (verdict, error) {
	var ops []backend.Op
	for _, p := range t.parts {
		ops = append(ops, backend.Op{Kind: backend.Type, Key: p.key}, backend.Op{Kind: backend.HGetAll, Key: layout.MetaKey(p.key)})
	}
	replies, err := c.read(ops...)
	if err != nil {
		return unknowable, err
	}
	best := unknowable
	for i, p := range t.parts {
		v := p.judge(t.token, replies[2*i][0].Text != string(backend.TypeNone), layout.ParseMeta(replies[2*i+1]))
		switch {
		case v != gone:
			best = max(best, v)
		case p.idempotent:
			return applied, nil
		}
	}
	return best, nil
}

// settle finds out what became of a write that failed with cause. A write is sent again only while its guards
// ensure that at most one copy applies. That is not so for a create, which is sent again only if the user insists.
func (c *Call) settle(t *transaction, cause error, insist bool) error {
	pace := c.pacer(time.Millisecond, 500*time.Millisecond)
	var refused *backend.FailedGuard
	// final says that a copy of the write which is still on its way would be refused as the resent one was.
	final := t.fenced == nil
	for attempt := range settleAttempts {
		v, err := c.lookup(t)
		switch {
		case err != nil:
		case v == applied && c.info.Replicated:
			return fmt.Errorf("%w: the reply to the write was lost", backend.ErrNotReplicated)
		case v == applied:
			return nil
		case v == overtaken:
			return errChanged
		case refused != nil && (v == open || v == unseen && insist) && final:
			// The lookup came after the refusal, so it was not the first copy that caused it. A new object that is
			// not there does not show that, since it may have gone again, unless the write holds nothing else.
			return t.refusal(refused)
		case v == unknowable, v == unseen && !insist && attempt >= createLookups:
			return unknown(cause)
		case t.parts[0].role == savesItem, refused != nil && v == open:
			err = c.moveFence(t.fenced.key)
			final = err == nil
		case v == open || insist:
			var result backend.WriteResult
			c.Retries++
			if result, err = c.write(t.plan); result.Failed == nil && Applied(err) {
				return err
			}
			refused = result.Failed
		}
		if err == nil && (v == open || insist) {
			continue
		}
		if err := pace.sleep(cause); err != nil {
			return unknown(err)
		}
	}
	return unknown(cause)
}

// pending is one object's part in a transaction whose outcome is unknown.
type pending struct {
	transaction *transaction
	part        *part
}

// Holder implements field.Pending.
func (p pending) Holder() *field.Baseline { return p.part.pending }

var errEarlier = errors.New("an earlier write of this object lost its reply: fetch the object again")

// settleOnce settles a pending transaction, and keeps the outcome for its other objects. Were each to ask again,
// one could learn it and the next fail to, and the repeated Commit would no longer be recognised as a repetition.
func (c *Call) settleOnce(t *transaction) error {
	if known := t.outcome.Load(); known != nil {
		return *known
	}
	insist := !slices.ContainsFunc(t.parts, func(p *part) bool { return p.role != creates && len(p.ops) > 0 })
	err := c.settle(t, errEarlier, insist)
	if !errors.Is(err, fault.ErrOutcomeUnknown) {
		t.outcome.Store(&err)
	}
	return err
}

// settleEarlier settles the pending write of an object, so that its edits are stored once. If that write was
// applied, it returns the object's part in it, with an error only if no replica confirmed it.
func (c *Call) settleEarlier(b *field.Baseline) (*part, error) {
	earlier, ok := b.Pending.(pending)
	// A copy of the struct shares the record, and not the fields that it would bring up to date.
	if !ok || earlier.part.pending != b {
		return nil, nil
	}
	t := earlier.transaction
	c = c.on(earlier.part.Store)
	// The part is shared with the other objects of a commit, and its snapshot is too old to be cached.
	own := *earlier.part
	own.after = nil
	switch err := c.conclude(t, []*part{&own}, func() error { return c.settleOnce(t) }); {
	case Applied(err):
		return &own, fault.At(own.key, "", err)
	case errors.Is(err, fault.ErrOutcomeUnknown):
		return nil, fault.At(own.key, "", err)
	}
	return nil, nil
}

// isRepeatedBy reports whether a call can stand for the transaction, which has been applied. A Commit with other
// objects cannot: it would pair them with a change that the earlier one has used up, such as the delete of a token.
func (t *transaction) isRepeatedBy(changes []Change) bool {
	if len(t.parts) == 1 && t.parts[0].role != deletes {
		return true
	}
	objects := map[*field.Baseline]bool{}
	for _, p := range t.parts {
		objects[p.pending] = true
	}
	return !slices.ContainsFunc(changes, func(change Change) bool {
		return !change.Object.IsValid() || !objects[change.Store.baseline(change.Object)]
	})
}

func errOtherObjects(done *part) error {
	class := fault.ErrConflict
	if done.role == deletes {
		class = fault.ErrNotFound
	}
	return fault.New(class, "an earlier Commit of this object, whose reply was lost, has been applied, and this one has other objects: fetch them all again")
}

// resume settles the earlier writes of the objects in a call that may be a repetition of them. It returns the
// changes that are still to be made, and if there are none, the outcome of the call.
func (c *Call) resume(changes []Change) ([]Change, error) {
	var rest []Change
	var outcome error
	repeated := true
	for _, change := range changes {
		c := c.on(change.Store)
		b, err := c.open(change.Object)
		if err != nil {
			return nil, err
		}
		earlier, _ := b.Pending.(pending)
		done, err := c.settleEarlier(b)
		if !Applied(err) {
			return nil, err
		}
		if done != nil && !earlier.transaction.isRepeatedBy(changes) {
			// The object keeps a record of the write, with nothing left to do, so that the next such call is refused too.
			earlier.part = &part{Call: done.Call, id: done.id, key: done.key, role: done.role, meta: done.meta, expiry: done.expiry, pending: b}
			b.Pending = earlier
			return nil, fault.At(done.key, "", errOtherObjects(done))
		}
		if done == nil || (done.role == deletes) != change.Delete {
			rest, repeated = append(rest, change), false
			continue
		}
		if outcome = cmp.Or(outcome, err); change.Delete {
			continue
		}
		if done.role == creates {
			c.evict()
		}
		// The condition held when the earlier write was applied.
		if ifRev := change.Options.IfRev; ifRev != nil && *ifRev == done.meta.Rev {
			change.Options.IfRev = &b.Snapshot.Rev
		}
		plan, err := c.Plan(change.Object, Options{})
		rest, repeated = append(rest, change), repeated && err == nil && len(plan.Ops) == 0 && change.Options.Expiry.same(done.expiry)
	}
	if repeated {
		return nil, outcome
	}
	return rest, nil
}
