package store

import (
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// Reindex gives every object its entries, removes the dead ones, and marks the indexes as complete.
func (c *Call) Reindex() error {
	err := c.batches(func(ids []string) (bool, error) { return true, c.reindexBatch(ids) })
	for _, name := range c.indexNames() {
		if err == nil {
			err = c.pruneIndex(name)
		}
	}
	if err != nil {
		return err
	}
	key := c.Collection.Registry()
	replies, err := c.read(backend.Op{Kind: backend.HGetAll, Key: key})
	if err != nil {
		return err
	}
	var set []string
	// This model does not keep up an index that it has dropped.
	for pair := range slices.Chunk(replies[0], 2) {
		set = append(set, pair[0].Text, layout.Unbuilt)
	}
	for _, ix := range c.Model.Indexes {
		set = append(set, ix.Name, ix.Signature())
	}
	if len(set) > 0 {
		_, err = c.tidy(nil, backend.Op{Kind: backend.HSet, Key: key, Args: set})
	}
	c.evict()
	return err
}

func (c *Call) parseRoot(r *remains) (reflect.Value, error) {
	if r.rootType != backend.TypeString {
		return reflect.Value{}, &backend.TypeError{Key: r.key, Want: backend.TypeString}
	}
	doc, err := new(document.Parser).Root(c.Model.Doc, r.id, r.key, r.root)
	return doc.Value, err
}

func (c *Call) reindexBatch(ids []string) error {
	stale, err := c.misindexed(ids)
	for i := 0; err == nil && i < len(stale); i++ {
		next, id := stale[i:i+1], stale[i].id
		err = c.persist(func() (func() error, error) {
			var err error
			if next == nil {
				next, err = c.misindexed([]string{id})
			}
			return func() error {
				if len(next) == 0 {
					return nil
				}
				defer func() { next = nil }()
				return c.commit(next[0].draft)
			}, err
		})
	}
	return err
}

// reindexing is an object whose entries are to be put right.
type reindexing struct {
	*Call
	remains
	object reflect.Value
	// held is the recorded entries that are in their index too.
	held []layout.Entry
}

func (r reindexing) draft(token string) (*part, error) {
	p := &part{Call: r.Call, id: r.id, key: r.key, meta: r.meta}
	p.requireUnchanged(r.root)
	var lost []string
	for _, e := range r.meta.Entries {
		if !slices.Contains(r.held, e) {
			lost = append(lost, e.Field())
		}
	}
	p.change(nil, token, r.meta.NextOrder())
	if len(lost) > 0 {
		p.ops = append(p.ops, backend.Op{Kind: backend.HDel, Key: layout.MetaKey(p.key), Args: lost})
	}
	_, err := p.index(r.object, r.held, token)
	return p, fault.At(p.key, "", err)
}

// misindexed returns those of the objects that lack an entry or have one too many.
func (c *Call) misindexed(ids []string) ([]reindexing, error) {
	plans := make([]backend.ReadPlan, len(ids))
	for i, id := range ids {
		key := c.Collection.Root(id)
		plans[i].Ops = []backend.Op{{Kind: backend.Get, Key: key}, {Kind: backend.HGetAll, Key: layout.MetaKey(key)}}
	}
	results, err := c.readEach(plans)
	if err != nil {
		return nil, err
	}
	var all []reindexing
	var lookups []backend.ReadPlan
	for i, result := range results {
		if result.Err != nil {
			return nil, result.Err
		}
		if !result.Replies[0][0].Present {
			continue
		}
		r := reindexing{Call: c, remains: remains{
			id: ids[i], key: plans[i].Ops[0].Key, rootType: backend.TypeString, root: result.Replies[0][0].Text, meta: layout.ParseMeta(result.Replies[1]),
		}}
		if r.object, err = c.parseRoot(&r.remains); err != nil {
			return nil, err
		}
		for _, e := range r.meta.Entries {
			lookups = append(lookups, backend.ReadPlan{Ops: []backend.Op{{Kind: backend.ZScore, Key: c.Collection.Index(e.Index), Args: []string{e.Member(r.id)}}}})
		}
		all = append(all, r)
	}
	if results, err = c.readEach(lookups); err != nil {
		return nil, err
	}
	var stale []reindexing
	for _, r := range all {
		for _, e := range r.meta.Entries {
			if results[0].Err != nil {
				return nil, results[0].Err
			}
			if results[0].Replies[0][0].Present {
				r.held = append(r.held, e)
			}
			results = results[1:]
		}
		p, err := r.draft("")
		if err != nil {
			return nil, err
		}
		if len(p.claims)+len(p.releases) > 0 {
			stale = append(stale, r)
		}
	}
	return stale, nil
}

// pruneIndex removes every dead entry of an index, and checks that no unique value is held twice.
func (c *Call) pruneIndex(name string) error {
	ix := c.indexNamed(name)
	if ix == nil {
		ix = &model.Index{Name: name}
	}
	s := &search{Call: c, index: ix, rest: []lexRange{{"-", "+"}}, checked: true, width: 1}
	var last entry
	for {
		entries, err := s.next(countPage)
		if err != nil || len(entries) == 0 {
			return err
		}
		states, err := c.prune(entries)
		for i, state := range states {
			if e := entries[i]; state == live {
				if last.id != "" && last.id != e.id && last.Value == e.Value && ix.Exclusive(e.Value) {
					// The value may have passed from one object to the other between two pages.
					if both, err := c.judgeEntries([]entry{last, e}); err != nil {
						return err
					} else if both[0] == live && both[1] == live {
						return fault.At(c.Collection.Root(e.id), ix.Label, fault.New(fault.ErrDuplicate, "%q has the same value of %q", c.Collection.Root(last.id), name))
					}
				}
				last = e
			}
		}
		if err != nil {
			return err
		}
	}
}
