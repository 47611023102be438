package store

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Request asks to save or delete one of the caller's objects.
type Request struct {
	Store   *Store
	Value   reflect.Value
	Delete  bool
	Options Options
}

// Commit applies all the requests as one write, or none of them. A Save is a Commit of one request.
func Commit(s *session.Session, requests ...Request) (err error) {
	for _, r := range requests[1:] {
		if !field.SameBackend(r.Store, requests[0].Store) {
			return fault.New(backend.ErrUnsupported, "the repositories of a commit must be made with one and the same backend")
		}
	}
	if requests, err = settleEarlier(s, requests); len(requests) == 0 {
		return err
	}
	_, err = sharedTurns(requests).Take(s, func() (bool, error) { return false, commitInTurn(s, requests) })
	return err
}

// sharedTurns returns a turn at each stored object of a commit, so that the commit outraces no call which has the object
// to itself. They are in the order of their keys, so that two commits do not wait for each other.
func sharedTurns(requests []Request) txn.Turns {
	turns := make(txn.Turns, 0, len(requests))
	for _, r := range requests {
		if base := r.Store.Objects.Baseline(r.Value).Snapshot; base != nil {
			turns = append(turns, r.Store.Objects.Queue.At(base.Key, queue.Sharer))
		}
	}
	slices.SortFunc(turns, func(a, b *queue.Contender) int { return cmp.Compare(a.Key(), b.Key()) })
	return turns
}

func commitInTurn(s *session.Session, requests []Request) (err error) {
	var writes []*objectWrite
	defer func() {
		for _, w := range writes {
			w.finish(s, err)
		}
	}()
	drafters := make([]txn.Drafter, len(requests))
	for i, r := range requests {
		if r.Delete {
			drafters[i], err = deleteFetched(r)
		} else {
			w := &objectWrite{store: r.Store, value: r.Value}
			writes = append(writes, w)
			drafters[i], err = w, w.prepare(s, r.Options)
			if err == nil {
				err = w.readyBase(s)
			}
		}
		if err != nil {
			return err
		}
	}
	return txn.Commit(s, drafters...)
}

// Plan returns what saving the object would send.
func (st *Store) Plan(s *session.Session, value reflect.Value, o Options) (backend.WritePlan, error) {
	if !value.IsValid() {
		return backend.WritePlan{}, errNilObject
	}
	w := &objectWrite{store: st, value: value, planOnly: true}
	defer w.revert()
	if err := w.prepare(s, o); err != nil {
		return backend.WritePlan{}, err
	}
	return txn.Plan(s, w)
}

var errNilObject = fault.New(fault.ErrInvalid, "the object is nil")

// writable checks that the caller's object may be written now, and returns its baseline.
func (st *Store) writable(value reflect.Value) (*field.Baseline, error) {
	if !value.IsValid() {
		return nil, errNilObject
	}
	b := st.Objects.Baseline(value)
	if err := b.Instance.CheckUnlocked(); err != nil {
		return nil, fault.At(b.Instance.RootKey, "", err)
	}
	return b, nil
}

// settleEarlier deals with objects whose last write ended with ErrOutcomeUnknown, since this call may be a repetition
// of that one. It returns the requests that are still to be made. If there are none, the call is over, with err as its
// result: nil or ErrNotReplicated if the earlier write has done all that was asked, and otherwise a failure.
func settleEarlier(s *session.Session, requests []Request) (rest []Request, err error) {
	var together []*field.Baseline
	var notReplicated error
	allDone := true
	for _, r := range requests {
		b, err := r.Store.writable(r.Value)
		if err != nil {
			return nil, err
		}
		if b.Pending != nil && together == nil {
			together = baselinesOf(requests)
		}
		done, err := txn.SettlePending(s, b, together)
		switch {
		case done == nil && err != nil:
			return nil, err
		case done == nil || (done.Mode == txn.Delete) != r.Delete:
			rest, allDone = append(rest, r), false
			continue
		}
		notReplicated = cmp.Or(notReplicated, err)
		if r.Delete {
			continue
		}
		if done.Mode == txn.Create {
			r.Store.enforceLimit(s)
		}
		// The condition held when the earlier write was applied.
		if r.Options.IfRev != nil && *r.Options.IfRev == done.Base.Rev {
			r.Options.IfRev = &b.Snapshot.Rev
		}
		// The object may have been edited again since.
		rest = append(rest, r)
		plan, err := r.Store.Plan(s, r.Value, Options{})
		allDone = allDone && err == nil && len(plan.Ops) == 0 && r.Options.Expiry.Equal(done.Option)
	}
	if allDone {
		return nil, notReplicated
	}
	return rest, nil
}

// baselinesOf returns the baseline of each request's object. That of a nil object is nil.
func baselinesOf(requests []Request) []*field.Baseline {
	baselines := make([]*field.Baseline, len(requests))
	for i, r := range requests {
		if r.Value.IsValid() {
			baselines[i] = r.Store.Objects.Baseline(r.Value)
		}
	}
	return baselines
}
