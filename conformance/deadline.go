package conformance

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

// moment is how long a key lives when a case waits for it to expire.
const moment = 50 * time.Millisecond

func deadlineCases() []testCase {
	rules := writeRules()
	return []testCase{
		{"deadline/kept", "A key keeps its deadline through every write that leaves it in existence.", deadlineKeptBy(rules)},
		{"deadline/ends-with-key", "A key that is removed and written again has no deadline.", checkDeadlineEndsWithKey},
		{"deadline/relative", "ExpireIn counts from one instant for the whole plan.", checkExpireIn},
		{"deadline/expiry", "Past its deadline a key is gone, for reads, guards, writes and scans.", checkExpiry},
		{"deadline/inherited", "After Inherit, each op that can create a key gives it the deadline.", inheritedBy(backend.Inherit, rules)},
		{"deadline/inherited-if-none", "InheritIfNone does the same for a key that has no deadline.", inheritedBy(backend.InheritIfNone, rules)},
		{"deadline/inherit-keeps", "After InheritIfNone, a key that has a deadline keeps it.", checkInheritIfNoneKeeps},
		{"deadline/inherit-scope", "Inherit reaches the later ops, up to the next Inherit.", checkInheritScope},
		{"deadline/inherit-before", "Inherit takes the deadline that its key had before the plan.", checkInheritLooksBack},
		{"deadline/along", "ExpireAlong gives a key that exists the inherited deadline, sooner or later than its own.", checkExpireAlong},
	}
}

// removes reports whether a write cannot create its key, as its example on a missing key shows.
func removes(rules []kindRule[writeExample], kind backend.Kind) bool {
	leavesMissing := func(e writeExample) bool { return e.as(kind).Key == missingKey && e.after.Type == backend.TypeNone }
	return slices.ContainsFunc(rules, func(r kindRule[writeExample]) bool {
		return r.kind == kind && slices.ContainsFunc(r.examples, leavesMissing)
	})
}

// eachDataWrite calls check with each example of a write to a key's content.
func (s *store) eachDataWrite(rules []kindRule[writeExample], check func(o backend.Op, after backend.Entry)) {
	for _, r := range rules {
		if r.kind.KeyType() != "" && s.declares(r.kind) {
			for _, e := range r.examples {
				check(e.as(r.kind), e.after)
			}
		}
	}
}

func deadlineKeptBy(rules []kindRule[writeExample]) func(*store) {
	return func(s *store) {
		s.eachDataWrite(rules, func(o backend.Op, after backend.Entry) {
			if entry, ok := wholeFixture()[o.Key]; ok {
				s.replace(backend.Dump{o.Key: until(far, entry)})
				s.write(o)
				s.expect(changed(backend.Dump{}, backend.Dump{o.Key: until(far, after)}), "%s", o)
			}
		})
	}
}

func checkDeadlineEndsWithKey(s *store) {
	s.load(backend.Dump{
		textKey: until(far, text("old")), hashKey: until(far, hash(fields{"a": "old"})),
		listKey: until(far, list("old")), setKey: until(far, set("old")),
	})
	s.write(
		op(backend.Unlink, textKey), op(backend.Set, textKey, "new"),
		op(backend.HDel, hashKey, "a"), op(backend.HSet, hashKey, "b", "new"),
		op(backend.Unlink, listKey), op(backend.RPush, listKey, "new"),
		op(backend.ExpireAt, setKey, decimal(past)), op(backend.SAdd, setKey, "new"),
	)
	s.expect(backend.Dump{
		textKey: text("new"), hashKey: hash(fields{"b": "new"}), listKey: list("new"), setKey: set("new"),
	})
}

func checkExpireIn(s *store) {
	const day = 24 * 60 * 60 * 1000
	// The ops between the two take long enough for a clock to tick.
	ops := []backend.Op{op(backend.Set, textKey, "v"), op(backend.ExpireIn, textKey, decimal(day))}
	for range 2000 {
		ops = append(ops, mark())
	}
	s.write(append(ops, op(backend.ExpireIn, markKey, decimal(day+5)))...)
	stored := s.dump()
	assert.InDelta(s.t, time.Now().UnixMilli()+day, stored[textKey].Deadline, day/24, "a day from now, give or take")
	assert.Equal(s.t, stored[textKey].Deadline+5, stored[markKey].Deadline)
}

func checkExpiry(s *store) {
	soon := decimal(moment.Milliseconds())
	stored := s.seed(op(backend.Get, mortalKey))
	s.write(
		op(backend.Set, textKey, "v"), op(backend.ExpireIn, textKey, soon),
		op(backend.HSet, hashKey, "a", "v"), op(backend.ExpireIn, hashKey, soon),
		op(backend.Set, numberKey, "v"), op(backend.ExpireIn, numberKey, soon),
		mark(), op(backend.ExpireIn, markKey, soon), op(backend.Persist, markKey),
	)
	s.pass(moment)
	assert.Equal(s.t, []words{{absent}, {absent}}, s.read(op(backend.Get, textKey), op(backend.Deadline, textKey)))
	require.Nil(s.t, s.try(backend.WritePlan{
		Guards: []backend.Op{op(backend.HasType, hashKey, "none")},
		Ops:    []backend.Op{op(backend.Inherit, hashKey), op(backend.Set, hashKey, "new")},
	}).Failed)
	assert.Equal(s.t, []string{hashKey, markKey, mortalKey}, s.scan(tag))
	s.expect(changed(marked(stored), backend.Dump{hashKey: text("new")}))
}

func inheritedBy(kind backend.Kind, rules []kindRule[writeExample]) func(*store) {
	inherit := op(kind, mortalKey)
	return func(s *store) {
		s.eachDataWrite(rules, func(o backend.Op, after backend.Entry) {
			stored := s.seed(inherit, o)
			s.write(inherit, o)
			if !removes(rules, o.Kind) {
				after.Deadline = far
			}
			s.expect(changed(stored, backend.Dump{o.Key: after}), "%s", o)
		})
	}
}

func checkInheritIfNoneKeeps(s *store) {
	put := func(key string) backend.Op { return op(backend.Set, key, "v") }
	v := text("v")
	own := until(farther, v)
	stored := backend.Dump{mortalKey: until(far, v), textKey: own, numberKey: own, blankKey: own, tag + "kept": own}
	s.load(stored)
	s.write(
		op(backend.InheritIfNone, mortalKey), put(textKey), op(backend.Unlink, numberKey), put(numberKey),
		op(backend.Inherit, mortalKey), put(blankKey),
		op(backend.InheritIfNone, mortalKey), put(tag+"kept"),
		op(backend.InheritIfNone, missingKey), mark(),
	)
	s.expect(changed(marked(stored), backend.Dump{numberKey: until(far, v), blankKey: until(far, v)}))
}

func checkInheritScope(s *store) {
	put := func(name string) backend.Op { return op(backend.Set, tag+name, "v") }
	v := text("v")
	stored := backend.Dump{
		mortalKey: until(far, v), textKey: until(farther, v), blankKey: v,
		tag + "replaced": until(farther, v), tag + "kept": until(farther, v),
	}
	s.load(stored)
	s.write(
		put("before"),
		op(backend.Inherit, mortalKey), put("first"), put("replaced"),
		put("persisted"), op(backend.Persist, tag+"persisted"),
		put("moved"), op(backend.ExpireAt, tag+"moved", decimal(far-1)),
		op(backend.Inherit, blankKey), put("none"), put("kept"),
		op(backend.Inherit, textKey), put("second"),
		op(backend.Inherit, missingKey), put("missing-source"),
	)
	s.expect(changed(stored, backend.Dump{
		tag + "before": v, tag + "first": until(far, v), tag + "replaced": until(far, v),
		tag + "persisted": v, tag + "moved": until(far-1, v),
		tag + "none": v, tag + "second": until(farther, v), tag + "missing-source": v,
	}))
}

func checkExpireAlong(s *store) {
	v := text("v")
	stored := backend.Dump{mortalKey: until(far, v), textKey: until(farther, v), numberKey: until(far-1, v), blankKey: v}
	s.load(stored)
	along := func(key string) backend.Op { return op(backend.ExpireAlong, key) }
	s.write(op(backend.InheritIfNone, mortalKey), along(textKey), along(numberKey), along(blankKey), along(missingKey))
	s.expect(changed(stored, backend.Dump{textKey: until(far, v), numberKey: until(far, v), blankKey: until(far, v)}))
}

func checkInheritLooksBack(s *store) {
	inherit := op(backend.Inherit, mortalKey)
	for _, change := range []backend.Op{
		op(backend.Unlink, mortalKey), op(backend.Persist, mortalKey), op(backend.ExpireAt, mortalKey, decimal(farther)),
	} {
		s.seed(inherit)
		s.write(change, inherit, mark(), op(backend.Set, mortalKey, "new"))
		s.expect(backend.Dump{markKey: until(far, text("written")), mortalKey: until(far, text("new"))}, "after %s", change)
	}
}
