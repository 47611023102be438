package txn

import (
	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
)

// Drafter works out what a write does to one object. Commit calls it once for each attempt, with that attempt's token,
// and calls the drafters of one commit in their order.
type Drafter interface {
	Draft(s *session.Session, token string) (*Change, error)
}

// Shrinker is a Drafter that can do its job in smaller writes.
type Shrinker interface {
	// Shrink is called when a draft has proved too large. It reports whether the next will be smaller.
	Shrink() bool
}

// Mode says what guards a change, and so what can be learned about it after a lost reply.
type Mode int

const (
	// Update is guarded by the object's rev.
	Update Mode = iota
	// Create is guarded by the absence of the object.
	Create
	// Delete is guarded by the object's rev, and leaves no meta hash.
	Delete
	// ItemUpdate gives a new rev, but is guarded by the item's content and the object's fence.
	ItemUpdate
	// Blind cannot be looked up after a lost reply, and is never sent twice. A Touch and the command's writes are Blind.
	Blind
	// Live is a write to one lazy field. On its own it is as Blind. See live.go.
	Live
)

// leavesNoToken reports whether nothing shows afterwards that a change of this mode was applied.
func (m Mode) leavesNoToken() bool { return m == Blind || m == Live }

// Change is what a write does to one object: guards, ops, and what follows from them in memory.
type Change struct {
	Mode    Mode
	Objects *object.Collection
	// Key is the root key. In a Blind or a Live change it is the key that is written.
	ID, Key string
	// Base is the meta hash that the change was drafted from.
	Base layout.Meta
	// Ops is empty if the change only checks that the object is unchanged.
	Ops []backend.Op
	// Token, if set, takes the place of the attempt's token. No other change may then be in the commit.
	Token string
	// Deadline is the one that the write gives to the object. It is nil if the object keeps its own.
	Deadline *Expiry
	// Entries is nil if the change has nothing to do with any index.
	Entries Entries
	// Overwritten and Removed list the fields that the object had loaded, and whose stored data the change discards.
	Overwritten, Removed []*field.Observation
	// Idempotent says that a Delete counts as applied once the object is gone, whoever deleted it.
	Idempotent bool
	// ByFence says that a Delete is guarded by the fence in Base, and not by the rev.
	ByFence bool
	// LoadToken, if set, must still be in the load lease of the id for a Create to apply.
	LoadToken string
	// SkipIntact says that the change is to apply even if its object has lost a key to eviction.
	SkipIntact bool
	// Unlimited lifts the limit on a write's size, for data that a server has held before.
	Unlimited bool

	// Rebase, if set, reads the object again after a rival's write that only added markers, for the next draft.
	Rebase func(*session.Session) error
	// ClearLeftovers removes the keys of an earlier object with the same id. A Create must set it.
	ClearLeftovers func(*session.Session) error

	// Streams is what Write is to record in the meta hash. Assume sets it.
	Streams layout.StreamChanges
	// LiveOps is what a Live change of a Commit does, by which a repeated call is told from a new one.
	LiveOps []LiveOp
	// Mend, if set, gives the field of a Live change its marker, for the next draft.
	Mend func() error
	// Explain returns the error for the number that a guard with the reason OutOfBounds has seen.
	Explain func(n int64) error

	// Cache, if set, gets After when the change is applied, and otherwise drops the object.
	Cache *cache.Cache
	// After is the object once written, or nil if that is not known.
	After *snapshot.Object
	// OnApplied, if set, brings the caller's object up to date. It runs before Entries are released, and may set them.
	OnApplied func(*session.Session)
	// Baseline, if set, is where the caller's object remembers the change while its outcome is unknown.
	Baseline *field.Baseline
	// Option is the caller's expiry option, by which a repeated call is told from a new one.
	Option *Expiry
	// Reply is set in a Live change that is alone: to the reply to the op on its field, or to what the guard saw that refused it.
	Reply backend.Reply

	// guards go into the plan as they are, and each has its entry in meanings. Only require adds to the two.
	guards   []backend.Op
	meanings []meaning
	// These are from the draft that was given to Assume.
	diff  *graph.Diff
	fills map[layout.Kind]bool
	// liveRoot is the root key of a Live change's object.
	liveRoot string
	// steps is nil unless the Deadline moves in steps.
	steps *deadlineSteps
	// unsettled is the change's transaction, while the change is pending.
	unsettled *transaction
}

// Entries is what a change does to the indexes. An index may be in another cluster slot than its objects, so its
// entries cannot be part of the write itself.
type Entries interface {
	// Claim adds the new entries, before the write. all holds every change of the commit. The error is ErrRedraft or
	// a ClaimLost if another attempt may succeed.
	Claim(s *session.Session, all []*Change) error
	// Release removes the old entries, after a write that was applied.
	Release(s *session.Session)
	// Withdraw takes back whatever Claim did, after a write that was not applied.
	Withdraw(s *session.Session)
}

// ClaimLost is the error of a claim whose reply was lost.
type ClaimLost struct{ Cause error }

func (e ClaimLost) Error() string { return e.Cause.Error() }
func (e ClaimLost) Unwrap() error { return e.Cause }

// Draft makes a change that needs no second draft its own Drafter.
func (c *Change) Draft(*session.Session, string) (*Change, error) { return c, nil }

// inherits reports whether the keys that the change creates take the object's present deadline. Those of a write that
// sets a new one must not, since the present one may pass while it runs, and take them away.
func (c *Change) inherits() bool { return c.Mode != Create && c.Deadline == nil }

// Write sets the change's ops, with those that record the new rev and the next order number. It returns the meta
// hash as it will be.
func (c *Change) Write(ops []backend.Op, token string, next int64) layout.Meta {
	c.Ops = make([]backend.Op, 0, len(ops)+2)
	if c.inherits() {
		c.Ops = append(c.Ops, object.Inherit(c.Objects.Driver, c.Key))
	}
	c.Ops = append(c.Ops, ops...)
	after, newRev := c.Base.Advance(c.Key, token, next)
	if c.Mode != Create && c.Objects.KeepsLook(c.Key, c.Base, ops) {
		tag := c.Objects.Model.LeafTag
		c.Ops = append(c.Ops, layout.FollowLook(c.Key, tag, token))
		if c.Base.LookCounts(tag) {
			after.Look = token + tag
		}
	}
	if c.Mode != Create && c.Objects.KeepsEntriesAt() {
		// A write that changes the entries goes on to list them anew.
		c.Ops = append(c.Ops, layout.Op(backend.HFollow, layout.MetaKey(c.Key), layout.EntriesAt, layout.Rev, "", token))
	}
	if c.Objects.Evicts && c.Mode == Create {
		newRev.Args = append(newRev.Args, layout.Manifest, token)
	}
	if c.Mode == ItemUpdate {
		c.Ops = append(c.Ops, c.Base.AdvanceUnguarded(c.Key, token, next)...)
	} else {
		c.Ops = append(c.Ops, newRev)
	}
	c.Ops = c.Streams.AppendOps(c.Ops, c.Key, token)
	if c.Objects.Evicts {
		c.Ops = append(c.Ops, layout.OnManifest(backend.Enlist, c.Key, layout.KeysOf(ops)))
	}
	return after
}

// DraftWithReads drafts a diff, and reads the stored data that it turns out to need.
func DraftWithReads(s *session.Session, diff *graph.Diff) (*graph.Draft, error) {
	for {
		d, err := diff.Draft()
		if err != nil || len(d.Missing) == 0 {
			return d, fault.At(diff.Instance.RootKey, "", err)
		}
		replies, err := s.Read(d.Missing...)
		if err != nil {
			return nil, fault.At(diff.Instance.RootKey, "", err)
		}
		diff.Learn(d.Missing, replies)
	}
}
