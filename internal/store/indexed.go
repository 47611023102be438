package store

import (
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
)

// indexed is the root of an object with its index entries, as Reindex reads it.
type indexed struct {
	remains
	object reflect.Value
	// held is the recorded entries that are in their index too.
	held []layout.Entry
}

func (c *Call) parseRoot(r *remains) (reflect.Value, error) {
	if r.rootType != backend.TypeString {
		return reflect.Value{}, &backend.TypeError{Key: r.key, Want: backend.TypeString}
	}
	doc, err := new(document.Parser).Root(c.Model.Doc, r.id, r.key, r.root)
	return doc.Value, err
}

// readIndexed reads an object for each id. One that is damaged is reported, and given as one that does not exist.
func (r *rebuild) readIndexed(ids []string) ([]*indexed, error) {
	objects, plans := make([]*indexed, len(ids)), make([]backend.ReadPlan, len(ids))
	for i, id := range ids {
		key := r.Collection.Root(id)
		objects[i] = &indexed{remains: remains{id: id, key: key, rootType: backend.TypeNone}}
		plans[i].Ops = []backend.Op{{Kind: backend.Get, Key: key}, {Kind: backend.HGetAll, Key: layout.MetaKey(key)}}
	}
	results, err := r.readEach(plans)
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		o, err := objects[i], result.Err
		if err == nil && result.Replies[0][0].Present {
			found := remains{id: o.id, key: o.key, rootType: backend.TypeString, root: result.Replies[0][0].Text, meta: layout.ParseMeta(result.Replies[1])}
			if o.object, err = r.parseRoot(&found); err == nil {
				o.remains = found
			}
		}
		if isDamage(err) {
			r.problems.add(err, 1)
		} else if err != nil {
			return nil, err
		}
	}
	return objects, r.findHeld(objects)
}

// findHeld looks up each entry that the objects record in its index.
func (c *Call) findHeld(objects []*indexed) error {
	var lookups []backend.ReadPlan
	for _, o := range objects {
		for _, e := range o.meta.Entries {
			lookups = append(lookups, backend.ReadPlan{Ops: []backend.Op{{Kind: backend.ZScore, Key: c.Collection.Index(e.Index), Args: []string{e.Member(o.id)}}}})
		}
	}
	results, err := c.readEach(lookups)
	if err != nil {
		return err
	}
	for _, o := range objects {
		for _, e := range o.meta.Entries {
			if results[0].Err != nil {
				return results[0].Err
			}
			if results[0].Replies[0][0].Present {
				o.held = append(o.held, e)
			}
			results = results[1:]
		}
	}
	return nil
}

// drafter drafts the write that gives the object exactly the wanted entries.
func (o *indexed) drafter(c *Call, wanted []claim) drafter {
	return func(token string) (*part, error) {
		p := &part{Call: c, id: o.id, key: o.key, meta: o.meta, rebuilds: true}
		p.requireUnchanged(o.root)
		var lost []string
		for _, e := range o.meta.Entries {
			if !slices.Contains(o.held, e) {
				lost = append(lost, e.Field())
			}
		}
		p.change(nil, token, o.meta.NextOrder())
		if len(lost) > 0 {
			p.ops = append(p.ops, backend.Op{Kind: backend.HDel, Key: layout.MetaKey(p.key), Args: lost})
		}
		p.setEntries(o.object, wanted, o.held, token)
		return p, nil
	}
}
