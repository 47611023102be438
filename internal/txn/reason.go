package txn

import (
	"cmp"
	"errors"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// Reason names what the failure of a guard means.
type Reason int

const (
	// rootGone: the object has been deleted, or has expired.
	rootGone Reason = iota
	// evicted: the server has evicted the object's meta hash, or a key that the change names.
	evicted
	// idTaken: a create has found an object with its id.
	idTaken
	// revMoved: a rival has changed the object.
	revMoved
	// ContentChanged says that a rival has changed a stored value which the draft relies on.
	ContentChanged
	// fieldChanged: a field that was loaded and then assigned is no longer as it was loaded.
	fieldChanged
	// Unmarked says that the marker of a lazy field is not in the document that should have it.
	Unmarked
	// ConditionFailed says that a condition of the caller's own does not hold, such as a counter's bounds.
	ConditionFailed
	// OutOfBounds says that an increment in a Commit would take its counter out of its bounds, or overflow it.
	OutOfBounds

	// LeaseLost says that a lease of the write has ended, so that a rival may have undone what it has prepared.
	LeaseLost
	// expiring: the object is in the last moment of its life.
	expiring
	// assumptionWrong: the draft has guessed at data that it had not read, such as that an added item is new.
	assumptionWrong
	// markersAdded: the rev has moved, but only by writes that added markers.
	markersAdded
	// markerMissing: as Unmarked, in a change that can Mend that.
	markerMissing
	// leftovers: a create has found keys of an earlier object with its id.
	leftovers
	// loading: a create has found that a FetchOrCreate is loading its id.
	loading
	// fenceMoved: another writer has ruled out a write of its own. That is no conflict.
	fenceMoved
	// movedFieldChanged: a loaded field whose data moves to another place has changed, or was never in its own key.
	movedFieldChanged
)

// The errors of a Commit that its callers tell apart.
var (
	// ErrChanged is the conflict with a rival's write to the object.
	ErrChanged = fault.New(fault.ErrConflict, "another writer changed the object since it was read")
	// ErrUnmarked and ErrCondition are what Unmarked and ConditionFailed lead to.
	ErrUnmarked  = errors.New("the field's marker is not where it was expected")
	ErrCondition = errors.New("the condition does not hold")
	// ErrRedraft says that an attempt was not applied, and that a new draft can succeed.
	ErrRedraft = errors.New("a rival got in the way")

	errFieldChanged = fault.New(fault.ErrConflict, "another writer changed the field since it was loaded, and this write would undo that")
)

// reactions says what each reason leads to. First the step runs, if there is one, and an error from it ends the commit.
// Then the commit ends with the result, unless that is ErrRedraft.
var reactions = [...]struct {
	step   func(*transaction, *session.Session, *refusal) error
	result error
}{
	rootGone:        {(*transaction).checkRootType, fault.ErrNotFound},
	evicted:         {(*transaction).confirmLoss, ErrRedraft},
	idTaken:         {(*transaction).checkHolder, fault.ErrExists},
	revMoved:        {nil, ErrChanged},
	ContentChanged:  {nil, ErrChanged},
	fieldChanged:    {nil, errFieldChanged},
	Unmarked:        {nil, ErrUnmarked},
	ConditionFailed: {nil, ErrCondition},
	OutOfBounds:     {(*transaction).explain, fault.ErrOutOfRange},

	LeaseLost:         {nil, ErrRedraft},
	expiring:          {(*transaction).awaitExpiry, ErrRedraft},
	assumptionWrong:   {(*transaction).stopAssuming, ErrRedraft},
	markersAdded:      {(*transaction).rebase, ErrRedraft},
	markerMissing:     {(*transaction).mend, ErrRedraft},
	leftovers:         {(*transaction).clearLeftovers, ErrRedraft},
	loading:           {(*transaction).noteLoading, ErrRedraft},
	fenceMoved:        {(*transaction).readFence, ErrRedraft},
	movedFieldChanged: {(*transaction).checkInline, ErrRedraft},
}

// refusal is the error of a write that a guard has stopped, until react turns it into what follows.
type refusal struct {
	meaning
	change *Change
	saw    session.Reply
}

func (r *refusal) Error() string { return "a guard has refused the write" }

// react looks a refusal up in the reactions. It returns any other error as it is.
func (t *transaction) react(s *session.Session, err error) error {
	r, refused := errors.AsType[*refusal](err)
	if !refused {
		return err
	}
	r.change.Reply = r.saw.Values
	reaction := reactions[r.reason]
	if r.reason == revMoved && r.change.canRebaseTo(r.saw.Text()) {
		reaction = reactions[markersAdded]
	} else if r.reason == Unmarked && r.change.Mend != nil {
		reaction = reactions[markerMissing]
	}
	var failure error
	if reaction.step != nil {
		failure = reaction.step(t, s, r)
	}
	switch err = cmp.Or(failure, reaction.result); {
	case errors.Is(err, ErrRedraft):
		return err
	case r.loaded != nil:
		return fault.At(r.loaded.Key, r.loaded.Field.Label, err)
	}
	return fault.At(r.change.Key, "", err)
}

// canRebaseTo reports whether the object has come to rev only by writes that added markers, and the change can follow.
func (c *Change) canRebaseTo(rev string) bool { return c.Rebase != nil && c.Base.Precedes(rev) }

// learned is what the refused attempts of one commit have found out for the next.
type learned struct {
	// metas holds, by root key, the meta hash of each object whose fence had moved.
	metas map[string]layout.Meta
	// inline holds the keys of the loaded fields whose data is still inside their owner's document.
	inline map[string]bool
	// loading says that a create has met a load lease.
	loading bool
}

func (*transaction) checkRootType(_ *session.Session, r *refusal) error {
	return object.CheckRootType(r.change.Key, r.saw.KeyType())
}

// confirmLoss finds the key that was evicted, and so has the rest of the object removed.
func (*transaction) confirmLoss(s *session.Session, r *refusal) error {
	c := r.change
	return c.Objects.CheckKeys(s, c.Objects.Keys.Root(c.ID), c.keys())
}

// checkHolder lets a create go on if the object that has its id is lost.
func (*transaction) checkHolder(s *session.Session, r *refusal) error {
	c := r.change
	if !c.Objects.Evicts || r.saw.KeyType() != backend.TypeString {
		return nil
	}
	err := c.Objects.CheckKeys(s, c.Key, c.Objects.TopKeys(c.Key))
	if errors.Is(err, fault.ErrNotFound) {
		return cmp.Or(object.FailedRemoval(err), c.ClearLeftovers(s), ErrRedraft)
	}
	return err
}

func (*transaction) awaitExpiry(s *session.Session, r *refusal) error {
	return object.AwaitExpiry(s, r.change.margin())
}

func (*transaction) stopAssuming(_ *session.Session, r *refusal) error {
	r.change.diff.ReadFirst = true
	return nil
}

func (*transaction) rebase(s *session.Session, r *refusal) error { return r.change.Rebase(s) }

func (*transaction) mend(_ *session.Session, r *refusal) error { return r.change.Mend() }

func (*transaction) explain(_ *session.Session, r *refusal) error {
	return r.change.Explain(r.saw.Int())
}

func (*transaction) clearLeftovers(s *session.Session, r *refusal) error {
	return r.change.ClearLeftovers(s)
}

func (t *transaction) noteLoading(*session.Session, *refusal) error {
	t.learned.loading = true
	return nil
}

func (t *transaction) readFence(s *session.Session, r *refusal) error {
	h := object.Head{Key: r.change.root()}
	err := s.Ask(r.change.Objects.AskMeta(&h))
	if t.learned.metas == nil {
		t.learned.metas = map[string]layout.Meta{}
	}
	t.learned.metas[h.Key] = h.Meta
	return err
}

// checkInline tells a field that has changed from one whose data is inside its owner's document. Such a field has no
// key to compare, and needs no guard but the rev.
func (t *transaction) checkInline(s *session.Session, r *refusal) error {
	if r.loaded.From.Binding == nil {
		return errFieldChanged
	}
	owner, err := r.change.Objects.FindOwner(s, &r.loaded.From)
	if errors.Is(err, fault.ErrNotFound) || err == nil && !owner.Inline {
		return errFieldChanged
	}
	if t.learned.inline == nil {
		t.learned.inline = map[string]bool{}
	}
	t.learned.inline[r.loaded.Key] = true
	return err
}
