package txn

import (
	"fmt"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// When the reply to a write is lost, the write may have been applied, may never arrive, or may still be on its way.
// The meta hash tells which: it keeps the object's last revs, and the rev that a write gives is its token.

// verdict is what an object's state says about a write whose reply was lost. A greater one is more certain.
type verdict int

const (
	// unknowable: nothing can tell, as when the object is gone, or has forgotten the revs of that time.
	unknowable verdict = iota
	// notCreated: a new object is not there. The write may yet arrive, or the object may have been deleted again.
	notCreated
	// gone: an object that was to be deleted is gone, but someone else may have deleted it.
	gone
	// notYet: the write has not been applied so far, and still can be.
	notYet
	// overtaken: the write has not been applied, and never can be, since a rival's came first.
	overtaken
	// applied: the object has the write's token.
	applied
)

// judge returns the verdict on a change, from the present root type and meta hash of its object.
func (c *Change) judge(token string, now *object.Head) verdict {
	// allRevs says that the object has forgotten none of its revs.
	allRevs := len(now.Meta.Revs) < layout.History*layout.TokenSize
	// sinceBase says that it remembers every rev after the one that the change was drafted from.
	sinceBase := now.Meta.Remembers(c.Base.Rev) || c.Base.Rev == "" && allRevs
	switch {
	case len(c.Ops) == 0:
		return unknowable
	case now.Meta.Remembers(token), c.Kind == Delete && strings.HasPrefix(now.Meta.Deleted, token):
		return applied
	case c.Kind == Create && now.Exists() && !allRevs:
		return unknowable
	case c.Kind == Create:
		return notCreated
	case c.Kind == Delete && !now.Exists():
		return gone
	case !now.Exists():
		return unknowable
	case c.Kind == ItemUpdate && now.Meta.Fence == c.Base.Fence && sinceBase:
		return notYet
	case c.Kind != ItemUpdate && now.Meta.Rev == c.Base.Rev:
		return notYet
	case c.Kind == Delete && c.Base.Rev == "" && !c.Idempotent:
		// With no rev to look for, an object that was changed looks like one that was deleted and created again.
		return unknowable
	case sinceBase:
		return overtaken
	case c.Kind == Delete && allRevs:
		// This object never had the base's rev, so it was created after the other one had gone.
		return gone
	}
	return unknowable
}

// lookUp judges a transaction by all its objects. They are written together, so the most certain verdict holds.
func (t *transaction) lookUp(s *session.Session) (verdict, error) {
	heads := make([]object.Head, len(t.changes))
	var queries []session.Query
	for i, c := range t.changes {
		heads[i].Key = c.Key
		queries = append(queries, heads[i].AskRootType(), heads[i].AskMeta())
	}
	if err := s.Ask(queries...); err != nil {
		return unknowable, err
	}
	best := unknowable
	for i, c := range t.changes {
		// That an object is gone proves nothing, unless its being gone is all that the caller has asked for.
		if v := c.judge(t.token, &heads[i]); v != gone {
			best = max(best, v)
		} else if c.Idempotent {
			return applied, nil
		}
	}
	return best, nil
}

const (
	// settleAttempts take about two seconds if the server does not answer.
	settleAttempts = 12
	// createLookups is how often a create that has not arrived is looked for again.
	createLookups = 5
)

// settle is step 4. It finds out what became of a write that failed with cause, and returns nil if that was applied,
// ErrChanged or a refusal if it never can be, and otherwise ErrOutcomeUnknown.
//
// A write that has not arrived is sent again if its guards ensure that at most one copy applies. A create has no such
// guard, since the first copy may have been applied and its object deleted. It is sent again only with resendCreate.
func (t *transaction) settle(s *session.Session, cause error, resendCreate bool) error {
	if t.changes[0].Kind == Blind {
		return fault.Unknown(cause)
	}
	pace := s.Pacer(time.Millisecond, 500*time.Millisecond)
	// refused is the guard that stopped the copy which was sent last.
	var refused *backend.FailedGuard
	// refusalIsFinal says that such a guard would also stop each copy that is still on its way.
	refusalIsFinal := t.fenced == nil
	for attempt := range settleAttempts {
		v, err := t.lookUp(s)
		canResend := v == notYet || v == notCreated && resendCreate
		switch {
		case err != nil:
		case v == applied && s.Replicated:
			return fmt.Errorf("%w: the reply to the write was lost", backend.ErrNotReplicated)
		case v == applied:
			return nil
		case v == overtaken:
			return ErrChanged
		case v == unknowable, v == notCreated && !resendCreate && attempt >= createLookups:
			return fault.Unknown(cause)
		case !canResend:
			// The create may still arrive, so look again after a pause.
		case refused != nil && refusalIsFinal:
			// The lookup came after the refusal and found no token, so it was not the first copy that caused it.
			return refusalAt(t.changes, refused.Index, refused.Saw)
		case t.changes[0].Kind == ItemUpdate, refused != nil && v == notYet:
			err = moveFence(s, t.fenced.Key)
			refusalIsFinal = err == nil
		default:
			var result backend.WriteResult
			s.Retries++
			if result, err = s.Write(t.plan); result.Failed == nil && fault.Applied(err) {
				return err
			}
			refused = result.Failed
		}
		if err == nil && canResend {
			continue
		}
		if err := pace.Pause(cause); err != nil {
			return fault.Unknown(err)
		}
	}
	return fault.Unknown(cause)
}

// moveFence rules out every write on its way that is guarded by the object's fence.
func moveFence(s *session.Session, root string) error {
	_, err := s.Housekeep([]backend.Op{layout.Exists(root)},
		object.Inherit(s.Driver, root), layout.Op(backend.HSet, layout.MetaKey(root), layout.Fence, object.NewToken()))
	return err
}
