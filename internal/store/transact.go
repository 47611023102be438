package store

import (
	"errors"
	"slices"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/txn"
)

// Transact commits the requests. Each time that a rival's write gets in the way, it commits those that next gives instead.
// Calls that outrace each other take turns at the objects of their first requests.
func Transact(s *session.Session, requests []Request, next func() ([]Request, error)) error {
	// stale is the object that a rival had changed at the last attempt, and staleAt the snapshot that it had then.
	var stale *field.Baseline
	var staleAt *snapshot.Object
	first := true
	return txn.Retry(s, turnsFor(requests, queue.Rewriter), func() (outraced bool, err error) {
		if !first {
			if requests, err = next(); err != nil || len(requests) == 0 {
				return false, err
			}
		}
		first = false
		if stale != nil && stale.Snapshot == staleAt && slices.Contains(baselinesOf(requests), stale) {
			return false, fault.At(staleAt.Key, "", fault.Errorf("%w: fetch it inside the callback, which has returned the same copy again", txn.ErrChanged))
		}
		err = Commit(s.On(requests[0].Store.Objects.Driver), requests...)
		if !errors.Is(err, fault.ErrConflict) || !txn.Outraced(err) {
			return false, err
		}
		stale = nil
		for i, b := range baselinesOf(requests) {
			if b == nil || b.Snapshot == nil || b.Snapshot.Key != fault.Locate(err).Key || !errors.Is(err, txn.ErrChanged) {
				continue
			}
			if requests[i].Options.IfRev != nil {
				return false, err
			}
			stale, staleAt = b, b.Snapshot
		}
		return true, err
	})
}
