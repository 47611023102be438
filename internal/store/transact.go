package store

import (
	"errors"
	"strings"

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
	// lost is the object at which the last attempt was outraced, with the snapshot that it had then.
	type copyAt struct {
		object   *field.Baseline
		snapshot *snapshot.Object
	}
	var lost copyAt
	first := true
	return txn.Retry(s, turnsFor(requests, queue.Rewriter), func() (outraced bool, err error) {
		if !first {
			if requests, err = next(); err != nil || len(requests) == 0 {
				return false, err
			}
		}
		first = false
		err = Commit(s.On(requests[0].Store.Objects.Driver), requests...)
		if !errors.Is(err, fault.ErrConflict) || !txn.Outraced(err) {
			return false, err
		}
		at := fault.Locate(err)
		for i, b := range baselinesOf(requests) {
			switch {
			case b == nil || b.Snapshot == nil || !strings.HasPrefix(at.Key+":", b.Snapshot.Key+":"):
			case requests[i].Options.IfRev != nil:
				return false, err
			case lost == copyAt{b, b.Snapshot}:
				return false, fault.At(at.Key, at.Field, fault.Errorf("%w: the callback has returned the same copy again, and should fetch the object", at.Err))
			default:
				lost = copyAt{b, b.Snapshot}
			}
		}
		return true, err
	})
}
