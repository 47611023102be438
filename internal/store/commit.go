package store

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Request asks to save or delete one of the caller's objects, or else for a live change.
type Request struct {
	Store   *Store
	Value   reflect.Value
	Delete  bool
	Options Options
	// Live, if set, takes the place of the three fields above.
	Live *live.Edit
}

// Commit applies all the requests as one write, or none of them. A Save is a Commit of one request.
func Commit(s *session.Session, requests ...Request) error {
	for _, r := range requests[1:] {
		if !field.SameBackend(r.Store, requests[0].Store) {
			return fault.New(backend.ErrUnsupported, "the repositories of a commit must be made with one and the same backend")
		}
	}
	requests, edits, err := splitOffLive(s, requests)
	if err != nil || len(requests)+len(edits.Keys) == 0 {
		return err
	}
	if len(requests) > 0 {
		if requests, err = settleEarlier(s, requests, edits.Ops()); len(requests) == 0 {
			return edits.Finish(err)
		}
	}
	_, err = turnsFor(requests, queue.Sharer).Take(s, func() (bool, error) { return false, commitInTurn(s, requests, edits) })
	return edits.Finish(err)
}

// splitOffLive returns the requests for objects, and the live changes.
func splitOffLive(s *session.Session, requests []Request) ([]Request, live.Edits, error) {
	var edits []*live.Edit
	for _, r := range requests {
		if r.Live != nil {
			edits = append(edits, r.Live)
		}
	}
	if edits == nil {
		return requests, live.Edits{}, nil
	}
	gathered, err := live.Gather(s, edits)
	return slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return r.Live != nil }), gathered, err
}

// turnsFor returns a turn at each stored object of a commit, so that the commit outraces no call which has the object
// to itself. They are in the order of their keys, so that two commits do not wait for each other.
func turnsFor(requests []Request, role queue.Role) txn.Turns {
	turns := make(txn.Turns, 0, len(requests))
	for _, r := range requests {
		if !r.Value.IsValid() {
			continue
		}
		if base := r.Store.Objects.Baseline(r.Value).Snapshot; base != nil {
			turns = append(turns, r.Store.Objects.Queue.At(base.Key, role))
		}
	}
	slices.SortFunc(turns, func(a, b *queue.Contender) int { return cmp.Compare(a.Key(), b.Key()) })
	return turns
}

func commitInTurn(s *session.Session, requests []Request, edits live.Edits) (err error) {
	var writes []*objectWrite
	defer func() {
		for _, w := range writes {
			w.finish(s, err)
		}
	}()
	drafters := make([]txn.Drafter, len(requests))
	for i, r := range requests {
		if r.Delete {
			var d *objectDelete
			if d, err = deleteFetched(r); err == nil {
				drafters[i], err = d, edits.CheckOutside(d.head.Key)
			}
		} else {
			w := &objectWrite{store: r.Store, value: r.Value, liveKeys: edits.Keys}
			writes = append(writes, w)
			drafters[i], err = w, w.prepare(s, r.Options)
			if err == nil && w.base == nil {
				err = edits.CheckOutside(w.diff.Instance.RootKey)
			} else if err == nil {
				err = w.readyBase(s)
			}
		}
		if err != nil {
			return err
		}
	}
	return txn.Commit(s, edits.AppendDrafters(drafters)...)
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
// of that one. liveOps is what the call does beside its requests. It returns the requests that are still to be made. If
// there are none, the call is over, with err as its result: nil or ErrNotReplicated if the earlier write has done all
// that was asked, and otherwise a failure.
func settleEarlier(s *session.Session, requests []Request, liveOps []txn.LiveOp) (rest []Request, err error) {
	call := txn.Call{Live: liveOps}
	var notReplicated error
	// appliedLive holds the settled changes whose commit has applied the live changes of this call.
	var appliedLive []*txn.Change
	allDone := true
	defer func() {
		// Unless the call is over and has succeeded, its next repetition must still find that they are applied.
		if !fault.Applied(err) {
			for _, done := range appliedLive {
				done.KeepRecord()
			}
		}
	}()
	for _, r := range requests {
		b, err := r.Store.writable(r.Value)
		if err != nil {
			return nil, err
		}
		if b.Pending != nil && call.Objects == nil {
			call.Objects = baselinesOf(requests)
		}
		done, err := txn.SettlePending(s, b, &call)
		if done != nil && len(liveOps) > 0 && done.HadLiveChanges() {
			appliedLive = append(appliedLive, done)
		}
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
	switch {
	case allDone && (len(liveOps) == 0 || appliedLive != nil):
		return nil, notReplicated
	case appliedLive != nil:
		// Nothing tells whether the live changes are meant again, along with the new edits, or are only repeated.
		return nil, fault.At(appliedLive[0].Key, "", fault.New(fault.ErrConflict,
			"an earlier Commit with these live changes, whose reply was lost, has been applied, and its objects have been edited since: Save those alone, or fetch them again"))
	}
	return rest, nil
}

// baselinesOf returns the baseline of each request's object. That of a nil object or a live change is nil.
func baselinesOf(requests []Request) []*field.Baseline {
	baselines := make([]*field.Baseline, len(requests))
	for i, r := range requests {
		if r.Value.IsValid() {
			baselines[i] = r.Store.Objects.Baseline(r.Value)
		}
	}
	return baselines
}
