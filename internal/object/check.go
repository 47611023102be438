package object

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// ReadCheck is the ops that ride with each read plan on an object's keys. They tell whether the other replies show a whole
// object: one that has not reached its deadline, and has lost none of those keys to eviction.
//
// Set the first group of fields. Then pass each plan through Add, and its replies through Cut.
type ReadCheck struct {
	Objects *Collection
	Root    string
	// Owner and List, where set, are hashes of items from which the plans start, without having come to them from the root.
	Owner, List string
	// AskSlide asks for SlideDue.
	AskSlide bool
	// ExpectAll says that each op of a plan reads a key that every object has. A plan that finds them all has seen a whole
	// object, so the deadline is asked for only once a plan has found the root without one of the others.
	ExpectAll bool

	// SlideDue says that the last plan has found the object's sliding deadline due to be moved.
	SlideDue bool

	// own is the number of the plan's own ops. rootAt is the position of the op on the root, under ExpectAll, and
	// manifestAt that of the query of the manifest.
	own, rootAt, manifestAt int
	// watched holds the places whose keys the plan reads, in the order of their fields in the query of the manifest.
	watched []watchedKey
}

// watchedKey is a key that must exist if the manifest lists it.
type watchedKey struct {
	name string
	// witness is the position of the op whose reply shows whether the key exists. byType says that it is a Type.
	witness int
	byType  bool
}

// SlideThreshold is how long an object must have left for a use not to move its deadline.
func (c *Collection) SlideThreshold() time.Duration { return c.SlidingTTL - c.SlidingTTL/10 }

func (c *ReadCheck) asksSlide() bool { return c.AskSlide && c.Objects.SlidingTTL > 0 }

// Add appends the ops of the check to those of a plan.
func (c *ReadCheck) Add(ops []backend.Op) []backend.Op {
	c.own = len(ops)
	if c.Objects.Evicts {
		ops = c.watch(ops)
	}
	if c.asksSlide() {
		ops = append(ops, Outlives(c.Root, c.Objects.SlideThreshold()))
	}
	if c.ExpectAll {
		c.rootAt = slices.IndexFunc(ops, func(op backend.Op) bool { return op.Key == c.Root })
		return ops
	}
	return appendAliveCheck(c.Objects.Driver, c.Root, ops)
}

// versionFields start the query of the manifest, and tell whether that counts. The field of each watched key follows.
var versionFields = []string{layout.Rev, layout.Manifest}

// watch adds a Type for each key of which the plan reads only a part, and then the query of the manifest.
func (c *ReadCheck) watch(own []backend.Op) []backend.Op {
	ops := append(make([]backend.Op, 0, len(own)+4), own...)
	fields := append(make([]string, 0, len(versionFields)+len(own)), versionFields...)
	c.watched = c.watched[:0]
	for i, op := range own {
		name, ok := layout.ManifestName(c.Root, op.Key)
		if !ok {
			continue
		}
		w := watchedKey{name: name, witness: i, byType: op.Kind == backend.Type}
		if !w.byType && op.Kind != backend.HGetAll && op.Kind != backend.Get {
			w.witness, w.byType = len(ops), true
			ops = append(ops, layout.Op(backend.Type, op.Key))
		}
		c.watched, fields = append(c.watched, w), append(fields, layout.ListedField(name))
	}
	c.manifestAt = len(ops)
	return append(ops, layout.Op(backend.HMGet, layout.MetaKey(c.Root), fields...))
}

// ErrAskAgain says that a plan may have met the millisecond of the object's deadline.
var ErrAskAgain = errors.New("the plan is to be sent again")

// Cut returns the replies to the plan's own ops. The error is ErrAskAgain, or ErrNotFound if the object is lost.
func (c *ReadCheck) Cut(s *session.Session, replies []backend.Reply) ([]backend.Reply, error) {
	replies, err := c.cutDeadline(s, replies)
	if err != nil {
		return nil, err
	}
	if c.asksSlide() {
		last := len(replies) - 1
		c.SlideDue, replies = !session.Reply{Values: replies[last]}.Holds(), replies[:last]
	}
	if c.Objects.Evicts {
		if err := c.judge(s, replies); err != nil {
			return nil, err
		}
	}
	return replies[:c.own], nil
}

// cutDeadline takes the reply about the deadline off the others, and gives ErrAskAgain if those may show half an object.
func (c *ReadCheck) cutDeadline(s *session.Session, replies []backend.Reply) ([]backend.Reply, error) {
	if c.ExpectAll {
		missing := func(reply backend.Reply) bool { return !session.Reply{Values: reply}.Present() }
		if missing(replies[c.rootAt]) || !slices.ContainsFunc(replies[:c.own], missing) {
			return replies, nil
		}
		c.ExpectAll = false
		return nil, ErrAskAgain
	}
	replies, alive := cutAliveCheck(c.Objects.Driver, replies)
	if alive {
		return replies, nil
	}
	return nil, cmp.Or(AwaitExpiry(s, 0), ErrAskAgain)
}

// The kinds of miss that only a collection with a manifest has.
var (
	errNoRev   = fault.New(fault.ErrNotFound, "there is no object, or the server has evicted its meta hash")
	errEvicted = fault.New(fault.ErrNotFound, "the server has evicted a key of the object")
	// ErrLeftOver says that the Owner or the List is a hash which an earlier object with the same id has left behind.
	ErrLeftOver = fault.New(fault.ErrNotFound, "the item that had the field is gone")
)

// judge compares the keys that a plan has found with the manifest.
func (c *ReadCheck) judge(s *session.Session, replies []backend.Reply) error {
	manifest := replies[c.manifestAt]
	meta, listed := layout.ParseMeta(layout.Pairs(versionFields, manifest[:len(versionFields)])), manifest[len(versionFields):]
	if meta.Rev == "" {
		return errNoRev
	} else if !meta.ManifestCounts() {
		return nil
	}
	owner, _ := layout.ManifestName(c.Root, c.Owner)
	list, _ := layout.ManifestName(c.Root, c.List)
	for i, w := range c.watched {
		witness := session.Reply{Values: replies[w.witness]}
		switch exists := witness.Present() && (!w.byType || witness.Exists()); {
		case listed[i].Present && !exists:
			return c.discard(s, w.name)
		case exists && !listed[i].Present && (w.name == owner || w.name == list):
			// A hash of items changes only together with the rev, so this one is left over from an earlier object.
			return ErrLeftOver
		}
	}
	return nil
}

// discard removes what is left of a lost object. The object is a miss even if that fails, as it does for a reader
// that may not write.
func (c *ReadCheck) discard(s *session.Session, name string) error {
	id, _, _ := c.Objects.Keys.Owner(c.Root)
	err := c.Objects.Discard(s, id, name)
	if fault.Applied(err) {
		return errEvicted
	}
	err = fault.At(c.Root, "", err)
	s.Tolerate("Discard", err)
	if errors.Is(err, fault.ErrOutcomeUnknown) {
		return errEvicted
	}
	return unremoved{errEvicted, err}
}

// unremoved is the ErrNotFound of a lost object that could not be removed.
type unremoved struct {
	error
	cause error
}

func (e unremoved) Unwrap() error { return e.error }

// FailedRemoval returns why the lost object that err is about is still there, or nil if err is about nothing like
// that. While it is there, its id cannot be used again, so a call that would create it must fail.
func FailedRemoval(err error) error {
	lost, _ := errors.AsType[unremoved](err)
	return lost.cause
}

// Reader returns one that checks each of its plans.
func (c *ReadCheck) Reader(s *session.Session) session.Reader {
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		for {
			replies, err := s.Read(c.Add(slices.Clip(ops))...)
			if err == nil {
				replies, err = c.Cut(s, replies)
			}
			if !errors.Is(err, ErrAskAgain) {
				return replies, err
			}
		}
	}
}

// Reader returns a reader for the keys of one object, which gives no reply that shows a part of it for the whole.
func (c *Collection) Reader(s *session.Session, root string) session.Reader {
	return (&ReadCheck{Objects: c, Root: root}).Reader(s)
}

// CheckKeys gives ErrNotFound if the object has no rev, or has lost one of the keys.
func (c *Collection) CheckKeys(s *session.Session, root string, keys []string) error {
	for batch := range slices.Chunk(append(slices.Clip(keys), root), StepSize) {
		if _, err := c.Reader(s, root)(OnEach(backend.Op{Kind: backend.Type}, batch)...); err != nil {
			return err
		}
	}
	return nil
}
