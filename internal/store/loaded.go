package store

import (
	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/snapshot"
)

var errFieldChanged = fault.New(fault.ErrConflict, "another writer changed the field since it was loaded, and the assignment would undo that")

// requireAsLoaded guards the part by the data of each field that was loaded and then assigned. Appends and live
// writes leave the rev alone, so that does not show them.
func (p *part) requireAsLoaded(fields []graph.Loaded) error {
	if !p.kinds[backend.HasDigest] {
		return p.checkAsLoaded(fields)
	}
	for _, f := range fields {
		p.revocable = true
		p.require(backend.Op{Kind: backend.HasDigest, Key: f.Key, Args: []string{f.Digest}}, func(backend.Reply) error {
			return fault.At(f.Key, f.Label, errFieldChanged)
		})
	}
	return nil
}

// checkAsLoaded is for a driver that has no digests. It misses a change that comes between its read and the write.
func (p *part) checkAsLoaded(fields []graph.Loaded) error {
	for _, f := range fields {
		replies, err := p.read(f.Kind.ReadAll(f.Key))
		if err == nil && snapshot.Digest(f.Kind.KeyType(), replies...) != f.Digest {
			err = errFieldChanged
		}
		if err != nil {
			return fault.At(f.Key, f.Label, err)
		}
	}
	return nil
}
