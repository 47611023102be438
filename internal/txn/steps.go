package txn

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// An object can have more keys than its server takes in one request. Its deadline then moves in three stages, so that
// no key expires before the root:
//
//  1. Prolong: each key beneath the root is given a deadline well after the new one, unless the old one is later still.
//  2. The write itself gives the new deadline to the root, the meta hash and the keys that it changes.
//  3. Align: each key takes the root's deadline, whether the write was applied or not.
//
// One writer's stage 3 would undo another's stage 1, so all three are guarded by a lock. A rival that sets a deadline in one
// write takes no lock, and undoes stage 1 too. So stages 1 and 2 are also guarded by the rev and, since a Touch keeps
// that, by the deadline of a hash that stage 1 has prolonged.
//
// The object may expire before stage 3. A create with its id then removes what is left, which it finds by way of the
// hashes. So a hash with keys beneath it is prolonged before them, aligned after them, and kept prolonged by stage 2.
//
// A live field that gets its first data between stages 1 and 2 inherits the old deadline, and keeps it until stage 3.
// So stage 2 is refused if that deadline is too near, and stage 3 gives an error if it has passed all the same.

// deadlineSteps is the state of those stages.
type deadlineSteps struct {
	// keys has each hash after the keys beneath it.
	keys []string
	// patience is how long stage 1 waits for the lock, or zero if only the context limits that.
	patience time.Duration
	// lock has no Token before stage 1 has taken it, and after stage 3.
	lock object.Lock
	// oldEnd is the earliest time, on this process's clock, at which the old deadline can pass. It is zero unless stage 1
	// has prolonged the keys.
	oldEnd time.Time
	// needed is how long stage 3 is expected to take at most.
	needed time.Duration
}

// mostKeysAtOnce is the number of keys whose deadlines one write sets in about 10 ms.
const mostKeysAtOnce = 2000

// ApplyDeadlineTo gives Deadline to the keys of a listing, in one write or in steps. tooLarge says that the server has
// refused one write. If another writer is moving the deadline in steps, the commit waits for it, though for no longer than
// patience unless that is zero.
func (c *Change) ApplyDeadlineTo(s *session.Session, listing object.Listing, tooLarge bool, patience time.Duration) error {
	head := []string{c.Key, layout.MetaKey(c.Key)}
	if tooLarge {
		c.steps = &deadlineSteps{keys: listing.Keys, patience: patience}
		c.ApplyDeadline(head)
		return nil
	}
	inSteps, err := c.prefersSteps(s, listing)
	if inSteps {
		c.steps = &deadlineSteps{keys: listing.Keys, patience: patience}
		c.ApplyDeadline(append(head, listing.Live...))
	} else {
		c.ApplyDeadline(append(listing.Keys, head...))
	}
	return err
}

// prefersSteps reports whether one write would block the server for long, and steps can do no worse than let some keys
// outlive their object for a while. For that, stage 2 must name each live field, and each key must have a deadline that
// stage 1 only puts off.
func (c *Change) prefersSteps(s *session.Session, listing object.Listing) (bool, error) {
	wide := len(listing.Keys) > mostKeysAtOnce && len(listing.Live) <= mostKeysAtOnce
	if !wide || c.Deadline.kind == "" || !s.Supports(backend.ExpireAlong) {
		return false, nil
	}
	putsOff, err := s.One(layout.Op(backend.ExpiresWithin, c.Key, strconv.FormatInt(c.life()+overshoot.Milliseconds(), 10)))
	return putsOff.Holds(), err
}

// overshoot is how far stage 1 goes past the new deadline. It covers the time until stage 2, from which a TTL counts.
const overshoot = 10 * time.Minute

var (
	errMoving = errors.New("another writer is moving the object's deadline")
	// errNeverSent is the outcome of a transaction whose stage 1 has failed.
	errNeverSent = errors.New("the write was never sent")
	// ErrUnaligned is the error of stage 3. Unlike a lost reply, it is not put right by a write that finds nothing to do.
	ErrUnaligned = fault.New(fault.ErrOutcomeUnknown, "some keys of the object may not have got its deadline")
)

// holderSilence returns how long the holder of the lock may go without a step before this call takes the lock. Each step renews
// it, and a holder that has only been slow finds it gone, and starts again. The time doubles with each such retry, so that two
// slow writers do not take the lock from each other for ever.
func holderSilence(s *session.Session) time.Duration {
	return min(3*time.Second<<min(s.Retries, 4), object.LeaseTime)
}

// lockDeadline waits for the lock of the change's object. It calls stillNeeded before each try, and ends at its error.
func (c *Change) lockDeadline(s *session.Session, stillNeeded func() error) error {
	for pace := s.Contention(); ; {
		if err := stillNeeded(); err != nil {
			return err
		}
		lock, err := object.TryLock(s, layout.DeadlineLease(c.Key))
		switch {
		case lock.Token != "" && err != nil:
			// Others would wait for a lock that nobody uses.
			_ = s.CleanUp(lock.Release)
			return err
		case err != nil:
			return err
		case lock.Token != "":
			c.steps.lock = lock
			return nil
		}
		if err := object.EndIfSilent(s, layout.DeadlineLease(c.Key), holderSilence(s)); err != nil {
			return err
		}
		if err := pace.Pause(errMoving); err != nil {
			return err
		}
	}
}

// prolongKeys is stage 1, for each change that needs it. It guards the transaction's plan by their locks. Its error is
// a refusal if the write is bound to be refused.
func (t *transaction) prolongKeys(s *session.Session) error {
	// Two commits that take their locks in one order cannot wait for each other.
	for _, c := range t.inSteps() {
		giveUp := time.Now().Add(c.steps.patience)
		err := c.lockDeadline(s, func() error {
			err := check(s, t.changes)
			if err == nil && c.steps.patience > 0 && time.Now().After(giveUp) {
				return errMoving
			}
			return err
		})
		if err == nil {
			err = c.prolong(s)
		}
		if err != nil {
			return err
		}
		c.RequireAlive(c.Key)
		t.plan = join(t.changes)
	}
	return nil
}

// prolong is stage 1 for one change, which has its lock. It guards the change against whatever undoes that stage.
func (c *Change) prolong(s *session.Session) error {
	lock, began := c.steps.lock, s.Now()
	// The lock's deadline shows the server's clock, which may differ from this process's.
	var old, ofLock session.Reply
	if err := s.Ask(old.To(layout.Op(backend.Deadline, c.Key)), ofLock.To(layout.Op(backend.Deadline, lock.Key))); err != nil {
		return err
	}
	later, life := &Expiry{}, c.life()
	if c.Deadline.kind != "" {
		life += overshoot.Milliseconds()
		later = &Expiry{backend.ExpireIn, life}
	}
	keys, parents := slices.Clone(c.steps.keys), parentsAmong(c.steps.keys)
	slices.Reverse(keys)
	// Stage 2 gives a parent what this stage leaves it with: the old deadline, if that is later still.
	switch lockedAt := ofLock.Int() - object.LeaseTime.Milliseconds(); {
	case old.Int() <= 0:
		c.replaceDeadline(parents, &Expiry{})
	case old.Int() > lockedAt+life:
		c.replaceDeadline(parents, &Expiry{backend.ExpireAt, old.Int()})
	default:
		c.replaceDeadline(parents, later)
	}

	// The witness is the first parent, since any other key may be empty, and so have no deadline to show.
	witness := slices.IndexFunc(keys, func(key string) bool { return parents[key] })
	var stillProlonged backend.Op
	c.Require(LeaseLost, lock.Held())
	if witness >= 0 {
		stillProlonged = layout.Op(backend.Outlives, keys[witness], strconv.FormatInt(life-overshoot.Milliseconds()/2, 10))
		c.Require(LeaseLost, stillProlonged)
	}
	guards := []backend.Op{lock.Held(), c.Base.Unchanged(c.Key, layout.Rev), layout.Op(backend.ExpiresWithin, c.Key, strconv.FormatInt(life, 10))}
	for batch := range slices.Chunk(keys, object.StepSize) {
		// Either the keys live long enough already, or the write will be refused.
		if held, err := s.Ensure(guards, append(object.OnEach(later.op(), batch), object.RenewLease(lock.Key))...); !held || err != nil {
			return err
		}
		if witness >= 0 && slices.Contains(batch, keys[witness]) {
			guards = append(guards, stillProlonged)
		}
	}
	if old.Int() > 0 {
		c.steps.oldEnd = lock.Asked.Add(object.LeaseTime).Add(time.UnixMilli(old.Int()).Sub(time.UnixMilli(ofLock.Int())))
	}
	c.steps.needed = clusterSkew + 2*s.Now().Sub(began)
	return nil
}

// parentsAmong returns those of the keys that have another of them beneath.
func parentsAmong(keys []string) map[string]bool {
	listed, parents := make(map[string]bool, len(keys)), map[string]bool{}
	for _, key := range keys {
		listed[key] = true
	}
	for _, key := range keys {
		for end := range len(key) {
			if key[end] == ':' && listed[key[:end]] {
				parents[key[:end]] = true
			}
		}
	}
	return parents
}

// replaceDeadline makes the write give another deadline to those of the keys that it names.
func (c *Change) replaceDeadline(keys map[string]bool, other *Expiry) {
	kind := c.Deadline.op().Kind
	for i, op := range c.Ops {
		if op.Kind == kind && keys[op.Key] {
			c.Ops[i] = other.op()
			c.Ops[i].Key = op.Key
		}
	}
}

// inSteps returns the changes whose deadline moves in steps, in the order of their keys.
func (t *transaction) inSteps() (changes []*Change) {
	for _, c := range t.changes {
		if c.steps != nil {
			changes = append(changes, c)
		}
	}
	slices.SortFunc(changes, func(a, b *Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

// alignKeys is stage 3, for each change that needs it. It returns outcome, which is that of stage 2, unless it fails.
// Its own error leaves the changes pending, as a lost reply does, so that SettlePending comes here again.
func alignKeys(s *session.Session, changes []*Change, outcome error) error {
	var failure error
	for _, c := range changes {
		if c.steps != nil && c.steps.lock.Token != "" {
			failure = cmp.Or(failure, fault.At(c.Key, "", c.align(s, outcome)))
		}
	}
	return cmp.Or(failure, outcome)
}

// align is stage 3 for one change. It makes a second attempt, even if the call's context has ended.
func (c *Change) align(s *session.Session, outcome error) error {
	err := c.alignAll(s)
	if err != nil {
		err = s.CleanUp(c.alignAll)
	}
	if err != nil {
		return fault.Errorf("%w, until one is given again: %w", ErrUnaligned, err)
	}
	c.steps.lock = object.Lock{}
	mayHaveMoved := fault.Applied(outcome) || errors.Is(outcome, fault.ErrOutcomeUnknown)
	if oldEnd := c.steps.oldEnd; !mayHaveMoved || oldEnd.IsZero() || s.Now().Before(oldEnd) {
		return nil
	}
	if root, err := s.One(layout.Op(backend.Type, c.Key)); err == nil && !root.Exists() {
		// The new deadline has passed too.
		return nil
	}
	return fault.Errorf("%w before the old one passed: any live field that was first written meanwhile has expired", ErrUnaligned)
}

// alignAll starts again, under a new lock, if it loses the one that it has.
func (c *Change) alignAll(s *session.Session) error {
	// A lock that cannot be released ends by itself.
	defer func() { _ = c.steps.lock.Release(s) }()
	// A new token rules out each request of the first two stages that is still on its way.
	held := false
	err := s.CleanUp(func(s *session.Session) (err error) {
		held, err = c.steps.lock.Rotate(s)
		return err
	})
	for err == nil {
		for batch := range slices.Chunk(c.steps.keys, object.StepSize) {
			if held {
				held, err = c.alignBatch(s, batch)
			}
		}
		if held || err != nil {
			break
		}
		s.Retries++
		err = c.lockDeadline(s, func() error { return nil })
		held = err == nil
	}
	return err
}

// alignBatch gives some keys the root's deadline, or removes them if the root has expired meanwhile. It reports whether
// the lock is still held. The root may be a new object's by now. Its create has then removed the old keys, and any that
// it has under the same names get the deadline that they have.
func (c *Change) alignBatch(s *session.Session, keys []string) (held bool, err error) {
	lock := c.steps.lock
	for _, state := range []backend.WritePlan{
		{
			Guards: []backend.Op{layout.Exists(c.Key)},
			Ops:    append([]backend.Op{object.Inherit(s.Driver, c.Key)}, object.OnEach(backend.Op{Kind: backend.ExpireAlong}, keys)...),
		},
		{Guards: []backend.Op{layout.HasType(c.Key, backend.TypeNone), layout.MetaIs(c.Key, layout.Deleted, "")}, Ops: object.Unlinks(keys)},
		// Otherwise there is a tombstone, and the keys are no longer this change's concern.
		{},
	} {
		if held, err = s.Ensure(append(state.Guards, lock.Held()), append(state.Ops, object.RenewLease(lock.Key))...); held || err != nil {
			break
		}
	}
	return held, err
}
