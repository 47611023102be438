package index

import (
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/txn"
)

// delta is what one change does to the indexes. It implements txn.Entries, by the methods in claim.go.
type delta struct {
	*Indexes
	change *txn.Change
	token  string
	// claims are the entries to add before the write, and releases those to remove after it.
	claims   []claim
	releases []layout.Entry
	// released holds the releases as a set, once isReleased has needed that.
	released map[layout.Entry]bool
	// formers lists the former indexes (see model.Index.Former) whose entries are among the claims.
	formers []*model.Index
	// respelled says that the change alters a value which only a former index would show.
	respelled bool
	// rebuilds says that the change is one of Reindex, which makes no entries for former indexes.
	rebuilds bool
	// claimed says that a claim may have reached the server.
	claimed bool
	leasing leasing
}

// leasing says how the new entries of a change get into their indexes.
type leasing int

const (
	// withLease: they are claimed before the write, which then depends on the lease.
	withLease leasing = iota
	// withoutLease: the write itself adds them.
	withoutLease
)

// claim is an entry that a change adds.
type claim struct {
	layout.Entry
	// id is that of the object. Like the token, it is set once a change makes the claim.
	id string
	// unique is the index if no other object may have the value, and otherwise nil.
	unique *model.Index
}

// claimsIn returns the entries, without a token, that a root has in an index.
func claimsIn(ix *model.Index, root reflect.Value) ([]claim, error) {
	values, err := ix.Values(root)
	claims := make([]claim, len(values))
	for i, value := range values {
		claims[i].Entry = layout.Entry{Index: ix.Name, Value: value}
		if ix.Exclusive(value) {
			claims[i].unique = ix
		}
	}
	return claims, err
}

// Save adds to a change what gives its object the entries for a new root, and returns them. The root is given as the
// caller has it, and as it will be stored. stored returns the root from before the change, and is not called for a create.
func (x *Indexes) Save(c *txn.Change, token string, root reflect.Value, text string, stored func() reflect.Value) ([]layout.Entry, error) {
	indexes := x.Objects.Model.Indexes
	if !x.Objects.Indexed {
		return c.Base.Entries, nil
	}
	d := &delta{Indexes: x, change: c, token: token}
	if len(indexes) == 0 {
		return d.set(root, nil, c.Base.Entries), nil
	}
	// An index holds what a fetch gives, which a marshaler or a format can make other than what the caller has.
	root, err := x.Objects.Decode(c.Key, text)
	if err != nil {
		return nil, document.Unreadable(x.Objects.Model.Doc, err)
	}
	var needed []claim
	for _, ix := range indexes {
		claims, err := claimsIn(ix, root)
		if err != nil {
			return nil, err
		}
		needed = append(needed, claims...)
	}
	if known := x.formers.Load(); known != nil {
		d.formers = *known
	} else if c.Mode != txn.Create {
		before := stored()
		d.respelled = slices.ContainsFunc(indexes, func(ix *model.Index) bool { return ix.Respelled(before, root) })
	}
	for _, former := range d.formers {
		// A value that the former index cannot take is one that no program with its tag can ask for.
		claims, _ := claimsIn(former, root)
		needed = append(needed, claims...)
	}
	return d.set(root, needed, c.Base.Entries), nil
}

// Delete makes a change release all the entries of its object.
func (x *Indexes) Delete(c *txn.Change) {
	if len(c.Base.Entries) > 0 {
		c.Entries = &delta{Indexes: x, change: c, releases: c.Base.Entries}
	}
}

// set makes the change take its object from the entries that it holds to the needed ones, and returns the entries
// after the write. Those of an index that the model does not know stay as they are, unless they hold a dropped member.
func (d *delta) set(root reflect.Value, needed []claim, held []layout.Entry) (after []layout.Entry) {
	c := d.change
	c.Entries = d
	// isNeeded has a key for each entry that the object holds or claims.
	isNeeded := make(map[layout.Entry]bool, len(held))
	for _, e := range held {
		isNeeded[e.WithoutToken()] = false
	}
	for _, n := range needed {
		_, has := isNeeded[n.Entry]
		isNeeded[n.Entry] = true
		if !has {
			n.Token, n.id = d.token, c.ID
			d.claims = append(d.claims, n)
		}
	}
	if d.Limit > 0 && !slices.ContainsFunc(held, func(e layout.Entry) bool { return e.Index == ageIndex }) {
		d.claims = append(d.claims, claim{Entry: layout.Entry{Index: ageIndex, Value: d.age(root), Token: d.token}, id: c.ID})
	}
	var record, forget []string
	for _, e := range held {
		if isNeeded[e.WithoutToken()] || d.Named(e.Index) == nil && !d.Objects.Model.DropsFrom(e.Index) {
			after = append(after, e)
		} else {
			d.releases = append(d.releases, e)
			forget = append(forget, e.Field())
		}
	}
	for _, n := range d.claims {
		after = append(after, n.Entry)
		record = append(record, n.Field(), d.token)
	}
	if len(record) > 0 {
		c.Ops = append(c.Ops, layout.Op(backend.HSet, layout.MetaKey(c.Key), record...))
	}
	if len(record) > 0 && d.leasing == withLease {
		c.Require(txn.LeaseLost, layout.HasType(d.lease(), backend.TypeString))
		c.Ops = append(c.Ops, layout.Op(backend.Unlink, d.lease()))
	}
	if d.Objects.Evicts && (len(record)+len(forget) > 0 || d.rebuilds) {
		c.Ops = append(c.Ops, layout.ListEntries(c.Key, after))
	}
	if d.Objects.KeepsEntriesAt() {
		list := layout.ListEntries(c.Key, after)
		list.Args = append(list.Args, layout.EntriesAt, d.token)
		c.Ops = append(c.Ops, list)
	}
	if len(forget) > 0 {
		c.Ops = append(c.Ops, layout.Op(backend.HDel, layout.MetaKey(c.Key), forget...))
	}
	return after
}

// isReleased reports whether the change ends an entry of its object.
func (d *delta) isReleased(e layout.Entry) bool {
	if d.released == nil {
		d.released = make(map[layout.Entry]bool, len(d.releases))
		for _, release := range d.releases {
			d.released[release] = true
		}
	}
	return d.released[e]
}

func (d *delta) lease() string { return layout.Lease(d.change.Key, d.token) }
