package store

import (
	"errors"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/txn"
)

// Touch makes an object live for at least d more.
func (st *Store) Touch(s *session.Session, id string, d time.Duration) error {
	if d <= 0 {
		return fault.New(fault.ErrInvalid, "Touch needs a positive duration")
	}
	return (&extension{store: st, id: id, life: d, threshold: d}).commit(s, math.MaxInt)
}

// slideAfterFetch slides the deadline of an object that was just fetched, if that is due. The error is ErrNotFound or nil.
func (st *Store) slideAfterFetch(s *session.Session, value reflect.Value) error {
	if st.SlidingTTL == 0 {
		return nil
	}
	if b := st.Objects.Baseline(value); b.Instance.SlideDue {
		return st.slide(s, b.Snapshot.ID, b.Snapshot)
	}
	return nil
}

// slideBeforeWrite slides the deadline of an object that is about to be written, unless it was just seen to need no slide.
// If the object is gone, the write finds that out too.
func (st *Store) slideBeforeWrite(s *session.Session, base *snapshot.Object) {
	if st.SlidingTTL == 0 || base.Confirmed.Within(read.SlideGrace(st.Objects), s.Now()) {
		return
	}
	failures, asked := len(s.Tolerated), s.Now()
	if st.slide(s, base.ID, nil) == nil && len(s.Tolerated) == failures {
		base.Confirmed.Store(&asked)
	}
}

// maxSlides is how often a slide is tried while rivals change the object.
const maxSlides = 10

// slide moves a sliding deadline if that is due. due, if not nil, is a snapshot that was just read and found to be so.
// The error is ErrNotFound or nil: any other goes to the observer, since the call can do without the slide.
func (st *Store) slide(s *session.Session, id string, due *snapshot.Object) error {
	e := &extension{store: st, id: id, life: st.SlidingTTL, threshold: st.Objects.SlideThreshold(), patience: holderPatience}
	if due != nil {
		e.head = headOf(due)
	}
	asked := s.Now()
	// A slide can be held up, as in a slot that migrates, and the call needs some time for its own work.
	err := s.Within(object.LeaseTime, func(s *session.Session) error { return e.commit(s, maxSlides) })
	if errors.Is(err, fault.ErrNotFound) {
		return err
	}
	if err == nil && due != nil {
		due.Confirmed.Store(&asked)
	}
	s.Tolerate("Slide", err)
	return nil
}

// extension is the write that gives an object a later deadline, and keeps its rev. It is a txn.Drafter.
type extension struct {
	store *Store
	id    string
	// life is how long the object is to live from now on, if it has at most threshold left.
	life, threshold time.Duration
	// patience is as for Change.ApplyDeadlineTo.
	patience time.Duration
	// head is nil until the object has been read, and found to have that little left.
	head    *object.Head
	inSteps bool
}

// maxLostExtensions is how often an extension is sent when its replies are lost.
const maxLostExtensions = 4

// commit makes at most that many attempts. Each is guarded by the rev at which it has listed the object's keys.
func (e *extension) commit(s *session.Session, attempts int) error {
	lost := 0
	return txn.Retry(s, e.store.turnsAt(e.id, queue.Bystander), func() (retry bool, err error) {
		if e.head == nil {
			if due, err := e.read(s); !due || err != nil {
				return false, err
			}
		}
		attempts--
		switch err = txn.Commit(s, e); {
		case errors.Is(err, txn.ErrCondition):
			// Someone else has moved the deadline.
			return false, nil
		case errors.Is(err, fault.ErrOutcomeUnknown) && !errors.Is(err, txn.ErrUnaligned):
			// A second copy can only move the deadline as the first would have.
			lost++
			return lost < maxLostExtensions, err
		}
		e.head = nil
		return errors.Is(err, txn.ErrChanged) && attempts > 0, err
	})
}

// read sets head, and reports whether the object has at most threshold left.
func (e *extension) read(s *session.Session) (due bool, err error) {
	objects := e.store.Objects
	key, err := objects.Key(e.id)
	if err != nil {
		return false, err
	}
	var outlives session.Reply
	e.head = &object.Head{ID: e.id, Key: key}
	if err = objects.Reader(s, key).Ask(e.head.AskRoot(), objects.AskMeta(e.head), outlives.To(object.Outlives(key, e.threshold))); err == nil {
		err = object.CheckRootType(key, e.head.RootType)
	}
	return !outlives.Holds(), fault.At(key, "", err)
}

// Draft implements txn.Drafter. It names every key that has a marker, since a live write may fill an empty one at any time.
func (e *extension) Draft(s *session.Session, _ string) (*txn.Change, error) {
	h := e.head
	c := &txn.Change{Mode: txn.Blind, Objects: e.store.Objects, ID: h.ID, Key: h.Key, Base: h.Meta, Deadline: txn.ExpireIn(e.life)}
	c.RequireRev(h.Root)
	c.Require(txn.ConditionFailed, layout.Op(backend.ExpiresWithin, h.Key, strconv.FormatInt(e.threshold.Milliseconds(), 10)))
	listing, err := c.Objects.ListForDeadline(s, h, false)
	if err == nil {
		err = c.ApplyDeadlineTo(s, listing, e.inSteps, e.patience)
	}
	return c, fault.At(h.Key, "", err)
}

// Shrink implements txn.Shrinker.
func (e *extension) Shrink() bool {
	smaller := !e.inSteps
	e.inSteps = true
	return smaller
}
