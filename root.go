package automap

import "github.com/automap/automap/internal/field"

type rootCell = field.RootCell

// Root is embedded in the type that a Repository stores. It remembers what was fetched, so that Save can tell what
// has changed. It is never in the JSON. An object whose Root is zero is new.
type Root struct {
	rootCell `json:"-"`
}

// Rev returns the revision that the object had when it was last fetched or saved: an opaque token that is new at
// each change, fit for an ETag. It is empty for a new object, and for one that another program stored.
func (r Root) Rev() string {
	if snapshot := field.BaselineIn(&r.rootCell).Snapshot; snapshot != nil {
		return snapshot.Rev
	}
	return ""
}
