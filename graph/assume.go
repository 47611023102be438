package graph

import (
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// A draft can depend on stored data that the snapshot does not hold, such as the items of a list that is not loaded.
// It then either assumes the common case and adds a guard for it, or asks for a read and is drafted again.

// readID identifies such a read. A draft makes at most one read of each kind for a key.
type readID struct {
	kind backend.Kind
	key  string
}

// Learn takes the replies to a draft's Missing reads. They may come from any later time: the guards of the write
// show that they still hold.
func (diff *Diff) Learn(reads []backend.Op, replies []backend.Reply) {
	for i, op := range reads {
		put(&diff.learned, readID{op.Kind, op.Key}, replies[i])
	}
}

// ask returns the reply to a read if that is known, and otherwise notes it as missing.
func (p *planner) ask(op backend.Op) (backend.Reply, bool) {
	reply, ok := p.learned[readID{op.Kind, op.Key}]
	if !ok {
		p.draft.Missing = append(p.draft.Missing, op)
	}
	return reply, ok
}

// askAll returns all that is stored at a key.
func (p *planner) askAll(op backend.Op) (backend.Reply, bool) {
	if reply, ok := p.inline[op.Key]; ok {
		return reply, true
	}
	return p.ask(op)
}

// askHash returns the fields and values of a hash.
func (p *planner) askHash(key string) (backend.Reply, bool) {
	reply, ok := p.askAll(backend.Op{Kind: backend.HGetAll, Key: key})
	if ok && p.byContent(key) {
		pairs := make([]string, len(reply))
		for i, value := range reply {
			pairs[i] = value.Text
		}
		p.assumeHash(key, pairs)
	}
	return reply, ok
}

// askItems returns those of the given fields of a hash that exist, and their values.
func (p *planner) askItems(key string, fields []string) (backend.Reply, bool) {
	if reply, ok := p.inline[key]; ok {
		return reply, true
	}
	values, ok := p.ask(backend.Op{Kind: backend.HMGet, Key: key, Args: fields})
	for i := 0; p.byContent(key) && i < len(values); i++ {
		if values[i].Present {
			p.assume(backend.HEquals, key, fields[i], values[i].Text)
		} else {
			p.assume(backend.HAbsent, key, fields[i])
		}
	}
	return pairs(fields, values), ok
}

// byContent reports whether the data that was read from a key must be guarded value by value. That is so in an item's
// write, which the rev does not guard.
func (p *planner) byContent(key string) bool {
	if p.Hash == "" {
		return false
	}
	_, inline := p.inline[key]
	return !inline
}

func (p *planner) assume(kind backend.Kind, key string, args ...string) {
	p.draft.Assumptions = append(p.draft.Assumptions, layout.Op(kind, key, args...))
}

func (p *planner) assumeHash(key string, pairs []string) {
	p.assume(backend.HLenIs, key, strconv.Itoa(len(pairs)/2))
	if len(pairs) > 0 {
		p.assume(backend.HEquals, key, pairs...)
	}
}

func (p *planner) assumeList(key string, list *snapshot.List) {
	if !p.byContent(key) {
		return
	}
	pairs := make([]string, 0, 2*len(list.Docs))
	for _, doc := range list.Docs {
		pairs = append(pairs, doc.Field, doc.Stored)
	}
	p.assumeHash(key, pairs)
}

// isNew reports whether a place does not exist in the stored document, so that its key is known to be empty.
func isNew(d *model.Doc, place model.Place, key string, base *snapshot.Doc) bool {
	if base == nil || d.Direct {
		return base == nil
	}
	member := codec.Quote(place.Name) + ":" + codec.Quote(key+" {")
	return !strings.Contains(base.JSON, member[:len(member)-1])
}
