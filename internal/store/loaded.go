package store

import (
	"errors"
	"maps"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
)

// Appends and live writes leave the rev alone, so the rev does not show that a field has changed since it was loaded.
// A write that would discard such a change is guarded by the digest of what was loaded.

var errFieldChanged = fault.New(fault.ErrConflict, "another writer changed the field since it was loaded, and this write would undo that")

// requireAsLoaded guards each loaded field that the transaction overwrites. One that it removes is guarded only if
// it also fills a field of that kind, which is how data moves to another place. A plain removal is meant to discard all.
func (t *transaction) requireAsLoaded(known *findings) error {
	filled := map[layout.Kind]bool{}
	for _, p := range t.parts {
		maps.Copy(filled, p.fills)
	}
	for _, p := range t.parts {
		for _, o := range p.overwritten {
			if err := p.requireData(o, func() error { return errFieldChanged }); err != nil {
				return err
			}
		}
		for _, o := range p.removed {
			if !filled[o.Field.Kind] {
				continue
			}
			if err := p.requireRemovable(o, known); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireRemovable guards a field that is removed. Data that is still inline in its owner's document has no key to
// compare, and the rev guards it.
func (p *part) requireRemovable(o *field.Observation, known *findings) error {
	if known.inline[o.Key] {
		return nil
	}
	return p.requireData(o, func() error {
		if o.From.Binding == nil {
			return errFieldChanged
		}
		owner, err := p.resolve(&o.From)
		if errors.Is(err, fault.ErrNotFound) || err == nil && !owner.inline {
			return errFieldChanged
		}
		known.inline[o.Key] = true
		return err
	})
}

// requireData guards the part by the data of a field. differs gives the error, or nil if another attempt can succeed.
func (p *part) requireData(o *field.Observation, differs func() error) error {
	failed := func(backend.Reply) error { return fault.At(o.Key, o.Field.Label, differs()) }
	if p.kinds[backend.HasDigest] {
		p.revocable = true
		p.require(backend.Op{Kind: backend.HasDigest, Key: o.Key, Args: []string{o.Digest()}}, failed)
		return nil
	}
	// With a driver that has no digests, a change that comes between this read and the write is missed.
	replies, err := p.read(o.Field.Kind.ReadAll(o.Key))
	if err == nil && o.Field.Kind.Digest(replies...) != o.Digest() {
		return failed(nil)
	}
	return fault.At(o.Key, o.Field.Label, err)
}
