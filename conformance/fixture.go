package conformance

import (
	"maps"
	"slices"

	"github.com/automap/automap/backend"
)

// The keys of the fixture. They share a hash tag, so that any plan on them suits a sharded backend.
const (
	tag = "{conformance}:"

	textKey    = tag + "text"
	blankKey   = tag + "blank"
	numberKey  = tag + "number"
	hashKey    = tag + "hash"
	listKey    = tag + "list"
	setKey     = tag + "set"
	scoresKey  = tag + "scores"
	wordsKey   = tag + "words"
	mortalKey  = tag + "mortal"
	missingKey = tag + "missing"
	// quotesKey holds values with quoted strings in them, and followKey fields for HFollow.
	quotesKey = tag + "quotes"
	followKey = tag + "follow"
	// These two hold a manifest that lists missingKey. That in voidKey does not count.
	manifestKey = tag + "manifest"
	voidKey     = tag + "void"
	// markKey is missing too. A plan writes it to show whether the plan was applied.
	markKey = tag + "mark"
)

// Two deadlines in the year 2100, and one long past.
const (
	far     int64 = 4102444800123
	farther       = far + 777
	past    int64 = 1000
)

type (
	fields = map[string]string
	scores = map[string]float64
)

func fixture() backend.Dump {
	return backend.Dump{
		textKey:   text("hello world"),
		blankKey:  text(""),
		numberKey: text("10"),
		hashKey:   hash(fields{"a": "apple", "b": "banana", "blank": "", "n": "10"}),
		listKey:   list("c", "a", "b", "a"),
		setKey:    set("", "x", "y"),
		scoresKey: zset(scores{"low": -1.5, "tie-b": 2, "tie-a": 2, "high": 10}),
		wordsKey:  zset(scores{"B": 0, "a": 0, "ab": 0, "b": 0, "é": 0}),
		mortalKey: until(far, text("mortal")),

		quotesKey: hash(fields{
			"two": `{"a":"x1","b":"x2"}`, "escaped": `"\"x\\" "y" \"x "x\\\""`, "outside": `x "y" x`, "unclosed": `"x\"`, "": "",
		}),
		followKey: hash(fields{"rev": "1", "level": "1", "tagged": "1t", "blank": "", "tag": "t"}),

		manifestKey: hash(fields{"rev": "1", "manifest": "1", "k:missing": "1"}),
		voidKey:     hash(fields{"rev": "2", "manifest": "1", "k:missing": "1"}),
	}
}

func wholeFixture() backend.Dump { return changed(fixture(), streamFixture()) }

// seed stores the part of the fixture that the ops name, so that a case needs no more kinds than it must.
// It returns what it stored.
func (s *store) seed(ops ...backend.Op) backend.Dump {
	s.t.Helper()
	all, named := wholeFixture(), backend.Dump{}
	for _, o := range ops {
		if entry, ok := all[o.Key]; ok {
			named[o.Key] = entry
		}
	}
	s.replace(named)
	return named
}

// replace makes the store hold those entries and nothing else.
func (s *store) replace(entries backend.Dump) {
	s.t.Helper()
	all := s.dump()
	for key := range all {
		all[key] = gone()
	}
	maps.Copy(all, entries)
	s.load(all)
}

func op(kind backend.Kind, key string, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: key, Args: args}
}

func mark() backend.Op { return op(backend.Set, markKey, "written") }

func marked(base backend.Dump) backend.Dump {
	return changed(base, backend.Dump{markKey: text("written")})
}

// guarded returns a plan that writes the mark if the guards hold.
func guarded(guards ...backend.Op) backend.WritePlan {
	return backend.WritePlan{Guards: guards, Ops: []backend.Op{mark()}}
}

func writing(ops ...backend.Op) backend.WritePlan { return backend.WritePlan{Ops: ops} }

func reading(ops ...backend.Op) backend.ReadPlan { return backend.ReadPlan{Ops: ops} }

func gone() backend.Entry { return backend.Entry{Type: backend.TypeNone} }

func text(s string) backend.Entry { return backend.Entry{Type: backend.TypeString, String: s} }

func hash(f fields) backend.Entry { return backend.Entry{Type: backend.TypeHash, Hash: f} }

func list(entries ...string) backend.Entry {
	return backend.Entry{Type: backend.TypeList, List: entries}
}

func set(members ...string) backend.Entry {
	return backend.Entry{Type: backend.TypeSet, Set: slices.Sorted(slices.Values(members))}
}

func zset(s scores) backend.Entry { return backend.Entry{Type: backend.TypeZSet, ZSet: s} }

func until(deadline int64, entry backend.Entry) backend.Entry {
	entry.Deadline = deadline
	return entry
}
