package store

import (
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// drafter makes one object's part of a write, for each attempt anew.
type drafter func(token string) (*part, error)

// part is what a write does to one object.
type part struct {
	*Call
	id, key string
	role    role
	// meta is what the part was drafted against.
	meta   layout.Meta
	guards []guard
	// identity is the first of the guards: that the object is at its rev, or that the id of a new one is free.
	identity []guard
	// ops is empty if the part only checks that the object is unchanged.
	ops []backend.Op
	// claims are index entries to make before the write, and releases to remove after it.
	claims   []claim
	releases []layout.Entry
	// formers lists the former indexes (see model.Index.Former) whose entries the part makes too.
	formers []*model.Index
	// respelled says that the registry must be read, as the part changes a value that only a former index would show.
	respelled bool
	// rebuilds says that the part is one of Reindex, which makes no entries of former indexes.
	rebuilds bool
	// after is the object once written, if that is known.
	after *snapshot.Object
	// expiry is the option that the part was drafted with, or nil.
	expiry *Expiry
	// deadline is what the write gives to the object, by an option or by the model. It is nil if that keeps its own.
	deadline *Expiry
	// overwritten, removed and fills are as in graph.Draft.
	overwritten, removed []*field.Observation
	fills                map[layout.Kind]bool
	// revocable says that one of the guards can fail and later hold again.
	revocable bool
	// idempotent says that a delete counts as applied once the object is gone, whoever deleted it.
	idempotent bool
	// token, if set, takes the place of the transaction's. The part is then its only one.
	token string
	// rebase, if set, prepares another attempt after a write that only added markers.
	rebase func() error
	// applied, if set, brings the caller's object up to date.
	applied func()
	// pending, if set, is where the caller's object remembers a write whose outcome is unknown.
	pending *field.Baseline
}

type role int

const (
	// saves is guarded by the rev.
	saves role = iota
	creates
	deletes
	// savesItem is guarded by content and the fence.
	savesItem
)

// guard is a condition of a write. When it fails, failed returns the error, or nil once another attempt can succeed.
type guard struct {
	backend.Op
	failed func(saw backend.Reply) error
}

func (p *part) require(op backend.Op, failed func(backend.Reply) error) {
	p.guards = append(p.guards, guard{op, func(saw backend.Reply) error { return fault.At(p.key, "", failed(saw)) }})
}

var errChanged = fault.New(fault.ErrConflict, "another writer changed the object since it was read")

func conflict(backend.Reply) error { return errChanged }

func (p *part) requireRoot() {
	p.require(layout.Exists(p.key), func(saw backend.Reply) error { return rootError(p.key, saw) })
	p.requireAlive()
}

// requireUnchanged guards the part by its rev. Where there is none, the stored root stands in.
func (p *part) requireUnchanged(root string) {
	p.requireRoot()
	p.require(p.meta.Unchanged(p.key, layout.Rev), func(saw backend.Reply) error {
		if p.rebase != nil && len(saw) > 0 && p.meta.Precedes(saw[0].Text) {
			return p.rebase()
		}
		return errChanged
	})
	p.identity = slices.Clip(p.guards)
	if p.meta.Rev == "" {
		p.require(backend.Op{Kind: backend.Equals, Key: p.key, Args: []string{root}}, conflict)
	}
}

// inherits reports whether the keys that the part creates take the object's present deadline. Those of a write that
// sets a new one must not, since the present one may pass while it runs, and take them away.
func (p *part) inherits() bool { return p.role != creates && p.deadline == nil }

// change sets the part's ops, with those that record the new rev and the next order number. It returns the meta
// hash as it will be.
func (p *part) change(ops []backend.Op, token string, next int64) layout.Meta {
	p.ops = make([]backend.Op, 0, len(ops)+2)
	if p.inherits() {
		p.ops = append(p.ops, p.inherit(p.key))
	}
	after, stamp := p.meta.Advance(p.key, token, next)
	if p.ops = append(p.ops, ops...); p.role == savesItem {
		p.ops = append(p.ops, p.meta.AdvanceUnguarded(p.key, token, next)...)
	} else {
		p.ops = append(p.ops, stamp)
	}
	return after
}
