package index

import (
	"errors"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/session"
)

// Keys returns the keys of the registry and of each index, or none if the collection has no index.
func (x *Indexes) Keys() []string {
	var keys []string
	if len(x.Objects.Model.Indexes) > 0 {
		keys = append(keys, x.Objects.Keys.Registry())
	}
	for _, name := range x.allNames() {
		keys = append(keys, x.Objects.Keys.Index(name))
	}
	return keys
}

// Unbuilt returns an error for each index that needs Reindex. It writes nothing.
func (x *Indexes) Unbuilt(s *session.Session) ([]error, error) {
	unbuilt, err := x.unbuilt(s, false)
	if len(unbuilt) == 0 || err != nil {
		return nil, err
	}
	empty, err := x.emptiness.check(s)
	if err != nil {
		return nil, err
	}
	// Even if it is not empty, the first object may have come, and registered the indexes, since they were read.
	return x.unbuilt(s, empty)
}

// unbuilt is Unbuilt for a collection that is known to be empty, or is taken not to be.
//
// The first write to an empty collection seals its indexes, and registers as built those that the registry lacks. It
// leaves any other state as it is, so queries would fail from then on.
func (x *Indexes) unbuilt(s *session.Session, empty bool) ([]error, error) {
	if len(x.Objects.Model.Indexes) == 0 {
		return nil, nil
	}
	states, err := x.Registry(s)
	if err != nil {
		return nil, err
	}
	var unbuilt []error
	for _, ix := range x.Objects.Model.Indexes {
		state, registered := states[ix.Name]
		switch wrongTags := x.checkHashTags(state); {
		case wrongTags != nil:
			unbuilt = append(unbuilt, wrongTags)
		case state != ix.Signature() && (registered || !empty):
			unbuilt = append(unbuilt, x.errUnbuilt(ix))
		case x.Objects.Evicts && !empty:
			if err := x.checkSealed(s, ix); errors.Is(err, fault.ErrNeedsReindex) {
				unbuilt = append(unbuilt, err)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return unbuilt, nil
}
