package txn

import (
	"errors"
	"fmt"
	"slices"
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
	// notCreated: there is no object with the create's token, though there may be a rival's. The create may yet
	// arrive, or its object may have been deleted again.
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
	case now.Meta.Remembers(token), c.Mode == Delete && strings.HasPrefix(now.Meta.Deleted, token):
		return applied
	case c.Mode == Create && now.Exists() && !allRevs:
		// The token would be the first rev, which is forgotten.
		return unknowable
	case c.Mode == Create:
		return notCreated
	case c.Mode == Delete && !now.Exists():
		return gone
	case !now.Exists():
		return unknowable
	case c.ByFence && now.Meta.Fence == c.Base.Fence:
		return notYet
	case c.Mode == ItemUpdate && now.Meta.Fence == c.Base.Fence && sinceBase:
		// Other writes may have moved the rev, but that does not stop an item's write.
		return notYet
	case c.Mode != ItemUpdate && now.Meta.Rev == c.Base.Rev:
		return notYet
	case c.Mode == Delete && c.Base.Rev == "" && !c.Idempotent:
		// With no rev to look for, an object that was changed looks like one that was deleted and created again.
		return unknowable
	case sinceBase:
		return overtaken
	case c.Mode == Delete && allRevs:
		// This object never had the base's rev, so it was created after the other one had gone.
		return gone
	}
	return unknowable
}

// lookUp judges a transaction by all its objects. They are written together, so the most certain verdict holds.
// rivalry is the error to give if that is overtaken.
func (t *transaction) lookUp(s *session.Session) (best verdict, rivalry, err error) {
	changes := slices.DeleteFunc(slices.Clone(t.changes), func(c *Change) bool { return c.Mode == Live })
	heads := make([]object.Head, len(changes))
	var queries []session.Query
	for i, c := range changes {
		heads[i].Key = c.Key
		queries = append(queries, heads[i].AskRootType(), c.Objects.AskMeta(&heads[i]))
	}
	if err := s.Ask(queries...); err != nil {
		return unknowable, nil, err
	}
	for i, c := range changes {
		v := c.judge(t.token, &heads[i])
		if v == overtaken && rivalry == nil {
			rivalry = fault.At(c.Key, "", ErrChanged)
		}
		// That an object is gone proves nothing, unless its being gone is all that the caller has asked for.
		if v != gone {
			best = max(best, v)
		} else if c.Idempotent {
			return applied, nil, nil
		}
		// A rival that has only added markers is no conflict, just as when the reply arrives.
		if c.canRebaseTo(heads[i].Meta.Rev) {
			rivalry = &refusal{meaning: meaning{reason: markersAdded}, change: c}
		}
	}
	return best, rivalry, nil
}

const (
	// settleAttempts take about two seconds if the server does not answer.
	settleAttempts = 12
	// createLookups is how often a create that has not arrived is looked for again.
	createLookups = 5
)

// tactic says what settle does about a write that has not arrived.
type tactic int

const (
	// resendGuarded sends it again if its guards ensure that at most one copy applies. A create has no such guard, since
	// the first copy may have been applied and its object deleted.
	resendGuarded tactic = iota
	// resendCreate sends a create again too.
	resendCreate
	// ruleOut moves the transaction's fence, so that the write never applies.
	ruleOut
)

var errRuledOut = errors.New("the write had not arrived, and has been ruled out")

// settle is step 4. It brings a write that failed with cause to a known outcome. It returns nil if the write is
// applied, ErrChanged, errRuledOut or a refusal if it is not, and otherwise ErrOutcomeUnknown.
func (t *transaction) settle(s *session.Session, cause error, how tactic) error {
	if t.changes[0].Mode.leavesNoToken() {
		return fault.Unknown(cause)
	}
	pace, copies := s.Pacer(time.Millisecond, 500*time.Millisecond), resending{transaction: t, givesUp: how == ruleOut}
	for attempt := range settleAttempts {
		switch v, rivalry, err := t.lookUp(s); {
		case err != nil:
			// The server does not answer, so look again after a pause.
		case v == applied && s.Replicated:
			return fmt.Errorf("%w: the reply to the write was lost", backend.ErrNotReplicated)
		case v == applied:
			return nil
		case v == overtaken:
			return rivalry
		case v == notYet, v == notCreated && how != resendGuarded:
			decided, err := copies.next(s)
			if decided {
				return err
			} else if err == nil {
				continue
			}
		case v == notCreated && attempt < createLookups:
			// The create may still arrive, so look again after a pause.
		default:
			return fault.Unknown(cause)
		}
		if err := pace.Pause(cause); err != nil {
			return fault.Unknown(err)
		}
	}
	return fault.Unknown(cause)
}

// resending forces an outcome for a write that a lookup has just shown to be neither applied nor ruled out.
type resending struct {
	*transaction
	// givesUp says that the write is not to be sent again.
	givesUp bool
	// refused is the guard that stopped the copy which was sent last, or nil.
	refused    *backend.FailedGuard
	fenceMoved bool
}

// next takes one step. If that decides the write, err is its outcome. Otherwise err says whether the step has failed.
func (r *resending) next(s *session.Session) (decided bool, err error) {
	switch {
	case r.refused != nil && (r.fenced == nil || r.fenceMoved):
		// The lookup came after the refusal and found no token, so it was not the first copy that caused it.
		return true, refusalAt(r.changes, r.refused.Index, r.refused.Saw)
	case r.givesUp && r.fenceMoved:
		return true, errRuledOut
	case r.givesUp || r.refused != nil || r.changes[0].Mode == ItemUpdate:
		// The guard that refused could hold again for a late copy, so rule all copies out before believing it. An item's
		// write is ruled out at once: its content may have changed and come back, so two copies could both apply.
		err = MoveFence(s, r.fenced.root())
		r.fenceMoved = err == nil
		return false, err
	}
	s.Retries++
	result, err := s.Write(r.plan)
	r.refused = result.Failed
	return result.Failed == nil && fault.Applied(err), err
}

// MoveFence rules out every write on its way that is guarded by the object's fence.
func MoveFence(s *session.Session, root string) error {
	_, err := s.Housekeep([]backend.Op{layout.Exists(root)},
		object.Inherit(s.Driver, root), layout.Op(backend.HSet, layout.MetaKey(root), layout.Fence, object.NewToken()))
	return err
}
