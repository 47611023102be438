package index

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
)

// lexRange is a range of members, with its bounds as ZRangeByLex takes them.
type lexRange struct{ min, max string }

var wholeIndex = lexRange{"-", "+"}

// valueRange holds the entries with values from low to high. No value or id has a zero byte, which ends each.
func valueRange(low, high string) lexRange { return lexRange{"[" + low + "\x00", "(" + high + "\x01"} }

func (r lexRange) holds(member string) bool {
	return (r.min == "-" || member >= r.min[1:]) && (r.max == "+" || member < r.max[1:])
}

// maxWidth is the most ranges that are read in one plan.
const maxWidth = 4096

// scan reads the entries in some ranges of an index, whatever their state.
type scan struct {
	indexes *Indexes
	session *session.Session
	name    string
	desc    bool
	// rest is what is left of the ranges, in the order of the scan.
	rest []lexRange
	// width is how many ranges to read at once.
	width int
	// unchecked is the index, until the first read has shown that it is built. It is nil if that does not matter.
	unchecked *model.Index
	// evictable is the index if each read must show that it has not been evicted, and otherwise nil.
	evictable *model.Index
	// ForWrite says that the objects which are found will be written, so that no earlier scan of the keyspace will do.
	ForWrite bool
	// sawEmpty says that the collection has been found empty since the scan began.
	sawEmpty bool
}

// scan starts at one end of an index, and takes all of it.
func (x *Indexes) scan(s *session.Session, name string, desc bool) scan {
	return scan{indexes: x, session: s, name: name, desc: desc, rest: []lexRange{wholeIndex}, width: 1}
}

// skipTo leaves the members from edge on, or those before it in a descending scan.
func (sc *scan) skipTo(edge string) {
	for ; len(sc.rest) > 0; sc.rest = sc.rest[1:] {
		switch r := &sc.rest[0]; {
		case sc.desc && (r.min == "-" || r.min[1:] < edge):
			if r.holds(edge) {
				r.max = "(" + edge
			}
			return
		case !sc.desc && (r.max == "+" || edge < r.max[1:]):
			if r.holds(edge) {
				r.min = "[" + edge
			}
			return
		}
	}
}

// next returns the next entries, at most size of them. It gives none only at the end.
func (sc *scan) next(size int) ([]entry, error) {
	var entries []entry
	for len(entries) == 0 && (len(sc.rest) > 0 || sc.unchecked != nil) {
		replies, err := sc.readRanges(size)
		if err != nil {
			return nil, err
		}
		sc.width = min(2*sc.width, maxWidth)
		for _, reply := range replies {
			room := size - len(entries)
			entries = append(entries, sc.indexes.parseEntries(sc.name, reply[:min(room, len(reply))], 1)...)
			if len(reply) < room {
				sc.rest = sc.rest[1:]
				continue
			}
			// The ranges that were read and not used would be read again, so ask for fewer.
			sc.width = min(sc.width, max(len(entries)/max(len(reply), 1), 1))
			last := entries[len(entries)-1].member
			if sc.desc {
				sc.skipTo(last)
			} else {
				sc.skipTo(last + "\x00")
			}
			break
		}
		entries = slices.DeleteFunc(entries, func(e entry) bool { return layout.IsSealMember(e.member) })
	}
	return entries, nil
}

// readRanges reads the start of the next few ranges.
func (sc *scan) readRanges(size int) ([]backend.Reply, error) {
	var ops []backend.Op
	key, count := sc.indexes.Objects.Keys.Index(sc.name), strconv.Itoa(size)
	for _, r := range sc.rest[:min(sc.width, size, len(sc.rest))] {
		if sc.desc {
			ops = append(ops, layout.Op(backend.ZRevRangeByLex, key, r.max, r.min, "0", count))
		} else {
			ops = append(ops, layout.Op(backend.ZRangeByLex, key, r.min, r.max, "0", count))
		}
	}
	if sc.evictable == nil {
		return sc.read(ops)
	}
	for {
		replies, err := sc.read(append(ops, layout.Op(backend.ZScore, key, layout.Sentinel)))
		if err != nil {
			return nil, err
		}
		if sentinel := (session.Reply{Values: replies[len(ops)]}); sentinel.Present() {
			return replies[:len(ops)], nil
		}
		if empty, err := sc.collectionEmpty(); empty || err != nil {
			return make([]backend.Reply, len(ops)), err
		}
		// The first object may have come, and sealed the index, since it was read.
		if err := sc.indexes.checkSealed(sc.session, sc.evictable); err != nil {
			return nil, err
		}
	}
}

// read runs a plan on the index. The first time, it refuses an index that is not built, unless the collection is empty.
func (sc *scan) read(ops []backend.Op) ([]backend.Reply, error) {
	ix := sc.unchecked
	if ix == nil {
		return sc.session.Read(ops...)
	}
	results, err := sc.session.ReadEach([]backend.ReadPlan{{Ops: []backend.Op{sc.indexes.stateOf(ix)}}, {Ops: ops}})
	if err != nil {
		return nil, err
	}
	sc.unchecked = nil
	state, ranges := results[0], results[1]
	if state.Err == nil && state.Replies[0][0].Present {
		sc.indexes.emptiness.forget()
	}
	if state.Err != nil || state.Replies[0][0].Text == ix.Signature() {
		return ranges.Replies, cmp.Or(state.Err, ranges.Err)
	}
	if err := sc.indexes.checkHashTags(state.Replies[0][0].Text); err != nil {
		return nil, err
	}
	isEmpty := sc.collectionEmpty
	// Where keys are evicted, a missing record does not show that nobody has written since the last scan.
	if !state.Replies[0][0].Present && !sc.indexes.Objects.Evicts && !sc.ForWrite {
		isEmpty = func() (bool, error) { return sc.indexes.emptiness.lately(sc.session) }
	}
	if empty, err := isEmpty(); empty || err != nil {
		return ranges.Replies, cmp.Or(err, ranges.Err)
	}
	// The first write or a Reindex may have built the index meanwhile. What was read before that may lack objects.
	if err := sc.indexes.checkBuilt(sc.session, ix); err != nil {
		return nil, err
	}
	return sc.session.Read(ops...)
}

// collectionEmpty reports whether the collection is empty, or has been since the scan began. The scan can then miss only
// objects that were created while it ran.
func (sc *scan) collectionEmpty() (empty bool, err error) {
	if !sc.sawEmpty {
		sc.sawEmpty, err = sc.indexes.emptiness.check(sc.session)
	}
	return sc.sawEmpty, err
}
