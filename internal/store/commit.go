package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/snapshot"
)

// drafter makes one object's part of a write, for each attempt anew.
type drafter func(token string) (*part, error)

// part is what a write does to one object.
type part struct {
	*Call
	id, key string
	role    role
	// meta is what the part was drafted against.
	meta   layout.Meta
	guards []guard
	// ops is empty if the part only checks that the object is unchanged.
	ops []backend.Op
	// claims are index entries to make before the write, and releases to remove after it.
	claims   []claim
	releases []layout.Entry
	// after is the object once written, if that is known.
	after *snapshot.Object
	// expiry is the option that the part was drafted with, or nil.
	expiry *Expiry
	// token, if set, takes the place of the transaction's. The part is then its only one.
	token string
	// rebase, if set, prepares another attempt after a write that only added markers.
	rebase func() error
	// applied, if set, brings the caller's object up to date.
	applied func()
	// pending, if set, is where the caller's object remembers a write whose outcome is unknown.
	pending *field.Baseline
}

type role int

const (
	// saves is guarded by the rev.
	saves role = iota
	creates
	deletes
	// savesItem is guarded by content and the fence.
	savesItem
)

// guard is a condition of a write. When it fails, failed returns the error, or nil once another attempt can succeed.
type guard struct {
	backend.Op
	failed func(saw backend.Reply) error
}

func (p *part) require(op backend.Op, failed func(backend.Reply) error) {
	p.guards = append(p.guards, guard{op, func(saw backend.Reply) error { return fault.At(p.key, "", failed(saw)) }})
}

var errChanged = fault.New(fault.ErrConflict, "another writer changed the object since it was read")

func conflict(backend.Reply) error { return errChanged }

func (p *part) requireRoot() {
	p.require(layout.Exists(p.key), func(saw backend.Reply) error { return rootError(p.key, saw) })
}

// requireUnchanged guards the part by its rev. Where there is none, the stored root stands in.
func (p *part) requireUnchanged(root string) {
	p.requireRoot()
	p.require(p.meta.Unchanged(p.key, layout.Rev), func(saw backend.Reply) error {
		if p.rebase != nil && len(saw) > 0 && p.meta.Precedes(saw[0].Text) {
			return p.rebase()
		}
		return errChanged
	})
	if p.meta.Rev == "" {
		p.require(backend.Op{Kind: backend.Equals, Key: p.key, Args: []string{root}}, conflict)
	}
}

// change sets the part's ops, with those that record the new rev and the next order number. It returns the meta
// hash as it will be.
func (p *part) change(ops []backend.Op, token string, next int64) layout.Meta {
	if p.role != creates {
		p.ops = append(make([]backend.Op, 0, len(ops)+2), backend.Op{Kind: backend.Inherit, Key: p.key})
	}
	after, stamp := p.meta.Advance(p.key, token, next)
	if p.ops = append(p.ops, ops...); p.role == savesItem {
		p.ops = append(p.ops, p.meta.AdvanceUnguarded(p.key, token, next)...)
	} else {
		p.ops = append(p.ops, stamp)
	}
	return after
}

// transaction is one attempt at a write.
type transaction struct {
	token  string
	parts  []*part
	guards []guard
	plan   backend.WritePlan
}

func draft(drafters []drafter) (*transaction, error) {
	t := &transaction{token: newToken()}
	keys := map[string]bool{}
	for _, d := range drafters {
		p, err := d(t.token)
		if err != nil {
			return nil, err
		}
		if keys[p.key] {
			return nil, fault.At(p.key, "", fault.New(fault.ErrInvalid, "the object is in the commit twice"))
		}
		keys[p.key], t.token = true, cmp.Or(p.token, t.token)
		t.parts, t.guards = append(t.parts, p), append(t.guards, p.guards...)
	}
	// A part that inherits a deadline would pass it on to those after it, so new objects go first.
	for _, first := range []bool{true, false} {
		for _, p := range t.parts {
			if (p.role == creates) == first {
				t.plan.Ops = append(t.plan.Ops, p.ops...)
			}
		}
	}
	t.plan.Guards = make([]backend.Op, len(t.guards))
	for i, g := range t.guards {
		t.plan.Guards[i] = g.Op
	}
	if t.parts[0].info.Sharded && slices.ContainsFunc(t.parts, func(p *part) bool { return p.id != t.parts[0].id }) {
		return nil, fault.New(backend.ErrUnsupported, "on a cluster, only objects with the same id share a slot and can be committed together")
	}
	return t, fault.At(t.parts[0].key, "", checkSize(t.plan))
}

// errAgain says that an attempt was not applied, and that another one can succeed.
var errAgain = errors.New("a rival got in the way")

// commit applies the parts as one write. It tries again for as long as only its own preparations fail.
func (c *Call) commit(drafters ...drafter) error {
	pace := c.contention()
	for attempt, lost := 0, 0; ; attempt++ {
		t, err := draft(drafters)
		if err != nil {
			return err
		}
		if err = c.claim(t); err == nil {
			err = c.conclude(t, t.parts, func() error { return c.send(t) })
		} else if errors.Is(err, fault.ErrDuplicate) {
			// The value of a stale copy may be one that the object has given up since.
			err = cmp.Or(c.checkRevs(t), err)
		}
		if _, ok := errors.AsType[lostClaim](err); ok && lost < settleAttempts {
			lost++
		} else if !errors.Is(err, errAgain) {
			return fault.At(t.parts[0].key, "", err)
		}
		if attempt == 0 {
			c.Retries++
		} else if err := pace.wait(err); err != nil {
			return err
		}
	}
}

// conclude runs the step that decides a transaction, and then acts on the outcome for the given parts of it.
func (c *Call) conclude(t *transaction, parts []*part, decide func() error) error {
	tickets := make([]ticket, len(parts))
	for i, p := range parts {
		tickets[i] = p.cache.begin(p.id)
	}
	err := decide()
	for i, p := range parts {
		if !Applied(err) {
			p.after = nil
		}
		p.cache.end(tickets[i], p.after, true)
	}
	for _, p := range parts {
		var open field.Pending
		switch {
		case Applied(err):
			if p.applied != nil {
				p.applied()
			}
			c.on(p.Store).release(p)
		case errors.Is(err, fault.ErrOutcomeUnknown):
			open = pending{t, p}
		default:
			c.on(p.Store).withdraw(p, t.token)
		}
		if p.pending != nil {
			p.pending.Pending = open
		}
	}
	return err
}

// Applied reports whether the write that returned err has been stored.
func Applied(err error) bool { return err == nil || errors.Is(err, backend.ErrNotReplicated) }

// send makes one attempt, and settles it if the reply is lost.
func (c *Call) send(t *transaction) error {
	if len(t.plan.Ops) == 0 {
		return c.check(t)
	}
	result, err := c.write(t.plan)
	switch {
	case result.Failed != nil:
		return t.refusal(result.Failed)
	case Applied(err) || errors.Is(err, backend.ErrNotApplied):
		return err
	}
	return c.settle(t, err, false)
}

func (t *transaction) refusal(failed *backend.FailedGuard) error {
	if err := t.guards[failed.Index].failed(failed.Saw); err != nil {
		return err
	}
	return errAgain
}

// checkRevs returns the error of an object that is no longer as it was read, or of a new one whose id is taken.
func (c *Call) checkRevs(t *transaction) error {
	var revs transaction
	for _, p := range t.parts {
		// Each part starts with the guard on its root, and then that on its rev.
		for _, g := range p.guards[:2] {
			if p.role != creates || g.Key == p.key {
				revs.guards, revs.plan.Guards = append(revs.guards, g), append(revs.plan.Guards, g.Op)
			}
		}
	}
	return c.check(&revs)
}

// check evaluates the guards of a transaction that writes nothing. As a read, it can be sent again.
func (c *Call) check(t *transaction) error {
	ops, wants := slices.Clone(t.plan.Guards), make([]string, len(t.guards))
	for i, op := range ops {
		// A plain read needs no script, and tells what the guard would have seen.
		switch wants[i] = "1"; {
		case op.Kind == backend.HasType:
			ops[i], wants[i] = backend.Op{Kind: backend.Type, Key: op.Key}, op.Args[0]
		case op.Kind == backend.HEquals && len(op.Args) == 2:
			ops[i], wants[i] = backend.Op{Kind: backend.HMGet, Key: op.Key, Args: op.Args[:1]}, op.Args[1]
		}
	}
	replies, err := c.read(ops...)
	for i, reply := range replies {
		if reply[0].Text != wants[i] || !reply[0].Present {
			return t.refusal(&backend.FailedGuard{Index: i, Saw: reply})
		}
	}
	return err
}
