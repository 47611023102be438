package txn

import (
	"errors"
	"slices"

	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/session"
)

// A commit that ends with ErrOutcomeUnknown leaves each change pending in the Baseline of the caller's object. The next
// write of that object settles it first, so that calling again does not store the same edits twice.

// Holder implements field.Pending.
func (c *Change) Holder() *field.Baseline { return c.Baseline }

// Call is what the present call writes, by which it is told whether it repeats a pending one.
type Call struct {
	Objects []*field.Baseline
	Live    []LiveOp
	// verdicts spares each further object of a pending transaction the comparison with it.
	verdicts map[*transaction]bool
}

// repeats reports whether the call can stand for a transaction.
func (call *Call) repeats(t *transaction) bool {
	verdict, known := call.verdicts[t]
	if !known {
		if call.verdicts == nil {
			call.verdicts = map[*transaction]bool{}
		}
		verdict = t.isRepeatedBy(call)
		call.verdicts[t] = verdict
	}
	return verdict
}

// SettlePending settles the pending change of an object, if it has one. If that was applied, it brings the object up
// to date and returns the change, with no error or with ErrNotReplicated. Otherwise it returns no change, and an error
// only if the object cannot be written now.
func SettlePending(s *session.Session, b *field.Baseline, call *Call) (*Change, error) {
	// A copy of the caller's struct shares the record, but not the fields that settling would bring up to date.
	if b.Pending == nil || b.Pending.Holder() != b {
		return nil, nil
	}
	// The other objects of the commit still read the original. Its snapshot is too old to be cached by now.
	c := *b.Pending.(*Change)
	c.After = nil
	t, s := c.unsettled, s.On(c.Objects.Driver)
	ticket := c.Cache.Begin(c.ID)
	outcome := t.settleOnce(s, call)
	// Once this object is finished it has no record of the commit, so no last step of the call may be left to fail.
	ofCall := slices.DeleteFunc(t.inSteps(), func(other *Change) bool { return !slices.Contains(call.Objects, other.Baseline) })
	err := alignKeys(s, ofCall, outcome)
	if fault.Applied(outcome) && errors.Is(err, ErrUnaligned) {
		// The object may have expired by the next call, which must then not vouch for it.
		t.outcome.Store(nil)
	}
	t.finish(s, []*Change{&c}, []cache.Ticket{ticket}, err)
	switch {
	case errors.Is(err, fault.ErrOutcomeUnknown):
		return nil, fault.At(c.Key, "", err)
	case !fault.Applied(err):
		return nil, nil
	case call.repeats(t):
		return &c, fault.At(c.Key, "", err)
	}
	c.KeepRecord()
	class := fault.ErrConflict
	if c.Mode == Delete {
		class = fault.ErrNotFound
	}
	return nil, fault.At(c.Key, "", fault.New(class, "an earlier Commit of this object, whose reply was lost, has been applied, and this one has other objects or live changes: fetch them all again"))
}

// KeepRecord leaves a settled change in its object's Baseline, with nothing left to do. It is for a call that is refused
// for not repeating the change's commit, so that the next such call is refused too.
func (c *Change) KeepRecord() {
	c.Baseline.Pending = &Change{Mode: c.Mode, Objects: c.Objects, ID: c.ID, Key: c.Key, Base: c.Base, Cache: c.Cache, Option: c.Option, Baseline: c.Baseline, unsettled: c.unsettled}
}

// HadLiveChanges reports whether a settled change was committed together with live changes.
func (c *Change) HadLiveChanges() bool { return c.unsettled.hasLive() }

var errEarlier = fault.Errorf("an earlier write of this object lost its reply: call again, or fetch the object and look")

// settleOnce settles a pending transaction, and keeps the outcome for its other objects. Were each to ask again,
// one could learn it and the next fail to, and the repeated Commit would no longer be recognised as a repetition.
func (t *transaction) settleOnce(s *session.Session, call *Call) error {
	if known := t.outcome.Load(); known != nil {
		return *known
	}
	how := resendGuarded
	if t.fenced != nil && !call.repeats(t) {
		// The user now wants something else, which would be refused if the earlier write were sent again.
		how = ruleOut
	} else if !slices.ContainsFunc(t.changes, (*Change).writesExisting) {
		// By calling again, the user asks for new objects to be stored even if they have been there and gone.
		how = resendCreate
	}
	err := t.settle(s, errEarlier, how)
	if !errors.Is(err, fault.ErrOutcomeUnknown) {
		t.outcome.Store(&err)
	}
	return err
}

// isRepeatedBy reports whether a call can stand for the transaction, which has been applied.
// One with other objects or other live changes cannot: it would pair them with a change that is used up, such as the delete of a voucher.
// A Save on its own was paired with nothing, so any call can follow it.
func (t *transaction) isRepeatedBy(call *Call) bool {
	if len(t.changes) == 1 && t.changes[0].Mode != Delete {
		return true
	}
	if len(call.Live) > 0 && !slices.EqualFunc(call.Live, t.liveOps(), LiveOp.equal) {
		return false
	}
	written := map[*field.Baseline]bool{}
	for _, c := range t.changes {
		written[c.Baseline] = true
	}
	return !slices.ContainsFunc(call.Objects, func(b *field.Baseline) bool { return !written[b] })
}
