package store

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
)

// transaction is one attempt at a write.
type transaction struct {
	token  string
	parts  []*part
	guards []guard
	plan   backend.WritePlan
	// fenced is the part whose object's fence guards the write, or nil.
	fenced *part
	// outcome is set once a repeated call has found out what became of the write.
	outcome atomic.Pointer[error]
}

// findings is what the refused attempts of one commit have learned for the next.
type findings struct {
	// metas holds, by root key, the meta hash of each object whose fence had moved.
	metas map[string]layout.Meta
	// inline holds the keys of the loaded fields whose data turned out to be inline.
	inline map[string]bool
}

func newFindings() *findings { return &findings{map[string]layout.Meta{}, map[string]bool{}} }

func draft(drafters []drafter, known *findings) (*transaction, error) {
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
		t.parts = append(t.parts, p)
	}
	if err := t.requireAsLoaded(known); err != nil {
		return nil, err
	}
	t.requireFence(known)
	for _, p := range t.parts {
		t.guards = append(t.guards, p.guards...)
	}
	// A part that inherits a deadline would pass it on to those after it, so the others go first.
	for _, inherits := range []bool{false, true} {
		for _, p := range t.parts {
			if p.inherits() == inherits {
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
	pace, known := c.contention(), newFindings()
	for attempt, lost := 0, 0; ; attempt++ {
		t, err := draft(drafters, known)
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
		for _, g := range p.identity {
			revs.guards, revs.plan.Guards = append(revs.guards, g), append(revs.plan.Guards, g.Op)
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
