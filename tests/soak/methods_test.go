package soak_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap"
)

// methods lists the methods with a context of the lazy fields.
var methods = slices.Concat(listMethods, counterMethods, valueMethods, setMethods, mapMethods, sortedSetMethods, liveChanges)

type (
	realMethod = func(context.Context, invocation) (string, error)
	modelled   = func(stored string, a argument) string
)

func reads(name string, places []place, real realMethod, reply modelled) method {
	return method{name: name, weight: 1, places: places, real: real, reply: reply}
}

func loads(name string, places []place, real realMethod) method {
	return method{name: name, weight: 8, places: places, real: real, reply: whole, loads: true}
}

func writes(name string, weight int, places []place, real realMethod, reply, change modelled) method {
	return method{name: name, weight: weight, places: places, real: real, reply: reply, change: change}
}

// These spell what a real method returns.

func text[V any](value V, err error) (string, error) { return fmt.Sprint(value), err }

func texts[V any](value V, flag bool, err error) (string, error) { return textAnd(value, flag), err }

func textAnd[V any](value V, flag bool) string { return fmt.Sprintf("%v %t", value, flag) }

func words(all []string, err error) (string, error) { return join(all), err }

func scored(all []automap.Scored[string], err error) (string, error) {
	return join(scoreWords(all)), err
}

// These are models that several methods share.

func whole(stored string, _ argument) string   { return stored }
func nothing(string, argument) string          { return "" }
func size(stored string, _ argument) string    { return strconv.Itoa(length(stored)) }
func lessKey(stored string, a argument) string { return without(stored, a.key) }
func timesKey(stored string, a argument) string {
	return strconv.Itoa(length(stored) - length(without(stored, a.key)))
}

var allLogs = []place{log, notesA, notesB}

var listMethods = []method{
	writes("AppendList.Append", 30, allLogs,
		func(ctx context.Context, in invocation) (string, error) {
			return text(in.logs[in.place].Append(ctx, in.token))
		},
		func(stored string, _ argument) string { return strconv.Itoa(length(stored) + 1) },
		func(stored string, a argument) string { return appended(stored, a.token) }),
	loads("AppendList.Load", allLogs,
		func(ctx context.Context, in invocation) (string, error) { return words(in.logs[in.place].Load(ctx)) }),
	reads("AppendList.All", allLogs,
		func(ctx context.Context, in invocation) (string, error) {
			return words(collect(in.logs[in.place].All(ctx)))
		},
		whole),
	reads("AppendList.Len", allLogs,
		func(ctx context.Context, in invocation) (string, error) { return text(in.logs[in.place].Len(ctx)) },
		size),
	reads("AppendList.Range", allLogs,
		func(ctx context.Context, in invocation) (string, error) {
			return words(in.logs[in.place].Range(ctx, -2, 2))
		},
		func(stored string, _ argument) string { return join(strings.Fields(stored)[max(length(stored)-2, 0):]) }),
	loads("LazyList.Load", []place{guests},
		func(ctx context.Context, in invocation) (string, error) {
			all, err := in.guests.Load(ctx)
			return spellGuests(all), err
		}),
	reads("LazyList.GetMany", []place{guests},
		func(ctx context.Context, in invocation) (string, error) {
			found, err := in.guests.GetMany(ctx, keysBut(in.key))
			var all []string
			for id, g := range found {
				all = append(all, entry(id, g.Stamp))
			}
			return sorted(all), err
		},
		func(stored string, a argument) string {
			isUnasked := func(word string) bool { return !slices.Contains(keysBut(a.key), keyOf(word)) }
			return sorted(slices.DeleteFunc(strings.Fields(stored), isUnasked))
		}),
	reads("LazyList.Len", []place{guests},
		func(ctx context.Context, in invocation) (string, error) { return text(in.guests.Len(ctx)) },
		size),
}

func keysBut(key string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(other string) bool { return other == key })
}

var counterMethods = []method{
	writes("Counter.Incr", 10, []place{stock},
		func(ctx context.Context, in invocation) (string, error) { return text(in.stock.Incr(ctx, in.n)) },
		func(stored string, a argument) string { return fmt.Sprint(number(stored) + a.n) },
		func(stored string, a argument) string { return spellNumber(number(stored) + a.n) }),
	writes("Counter.IncrWithin", 4, []place{stock},
		func(ctx context.Context, in invocation) (string, error) {
			return texts(in.stock.IncrWithin(ctx, in.n, -maxStock, maxStock))
		},
		func(stored string, a argument) string { return textAnd(addWithin(stored, a.n)) },
		func(stored string, a argument) string {
			n, _ := addWithin(stored, a.n)
			return spellNumber(n)
		}),
	writes("Counter.Clear", 1, []place{stock},
		func(ctx context.Context, in invocation) (string, error) { return "", in.stock.Clear(ctx) },
		nothing,
		nothing),
	reads("Counter.Get", []place{stock},
		func(ctx context.Context, in invocation) (string, error) { return text(in.stock.Get(ctx)) },
		func(stored string, _ argument) string { return fmt.Sprint(number(stored)) }),
}

const maxStock = 500

func addWithin(stored string, n int64) (int64, bool) {
	if sum := number(stored) + n; sum >= -maxStock && sum <= maxStock {
		return sum, true
	}
	return number(stored), false
}

var valueMethods = []method{
	writes("Value.Put", 8, []place{motto},
		func(ctx context.Context, in invocation) (string, error) { return "", in.motto.Put(ctx, in.token) },
		nothing,
		func(_ string, a argument) string { return a.token }),
	writes("Value.Clear", 1, []place{motto},
		func(ctx context.Context, in invocation) (string, error) { return "", in.motto.Clear(ctx) },
		nothing,
		nothing),
	reads("Value.Get", []place{motto},
		func(ctx context.Context, in invocation) (string, error) { return texts(in.motto.Get(ctx)) },
		func(stored string, _ argument) string { return textAnd(stored, stored != "") }),
}

var setMethods = []method{
	writes("Set.Insert", 8, []place{tags},
		func(ctx context.Context, in invocation) (string, error) {
			return text(in.tags.Insert(ctx, in.key, in.token))
		},
		func(stored string, a argument) string {
			return strconv.Itoa(length(put(stored, a.key)) + 1 - length(stored))
		},
		func(stored string, a argument) string { return putSorted(put(stored, a.key), a.token) }),
	writes("Set.Delete", 2, []place{tags},
		func(ctx context.Context, in invocation) (string, error) { return text(in.tags.Delete(ctx, in.key)) },
		timesKey,
		lessKey),
	writes("Set.Clear", 1, []place{tags},
		func(ctx context.Context, in invocation) (string, error) { return "", in.tags.Clear(ctx) },
		nothing,
		nothing),
	reads("Set.Has", []place{tags},
		func(ctx context.Context, in invocation) (string, error) { return text(in.tags.Has(ctx, in.key)) },
		func(stored string, a argument) string { return fmt.Sprint(without(stored, a.key) != stored) }),
	reads("Set.Len", []place{tags},
		func(ctx context.Context, in invocation) (string, error) { return text(in.tags.Len(ctx)) },
		size),
	reads("Set.All", []place{tags},
		func(ctx context.Context, in invocation) (string, error) { return words(collect(in.tags.All(ctx))) },
		whole),
}

var mapMethods = []method{
	writes("Map.Put", 8, []place{prices},
		func(ctx context.Context, in invocation) (string, error) {
			return "", in.prices.Put(ctx, in.key, in.token)
		},
		nothing,
		func(stored string, a argument) string { return putSorted(stored, entry(a.key, a.token)) }),
	writes("Map.Delete", 2, []place{prices},
		func(ctx context.Context, in invocation) (string, error) { return text(in.prices.Delete(ctx, in.key)) },
		timesKey,
		lessKey),
	writes("Map.Clear", 1, []place{prices},
		func(ctx context.Context, in invocation) (string, error) { return "", in.prices.Clear(ctx) },
		nothing,
		nothing),
	reads("Map.Get", []place{prices},
		func(ctx context.Context, in invocation) (string, error) { return texts(in.prices.Get(ctx, in.key)) },
		func(stored string, a argument) string { return textAnd(lookup(stored, a.key)) }),
	reads("Map.Len", []place{prices},
		func(ctx context.Context, in invocation) (string, error) { return text(in.prices.Len(ctx)) },
		size),
	reads("Map.All", []place{prices},
		func(ctx context.Context, in invocation) (string, error) {
			pairs, err := collect(in.prices.All(ctx))
			var all []string
			for _, p := range pairs {
				all = append(all, entry(p.Key, p.Value))
			}
			return join(all), err
		},
		whole),
}

var sortedSetMethods = []method{
	writes("SortedSet.Put", 4, []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return "", in.scores.Put(ctx, in.key, float64(in.n))
		},
		nothing,
		func(stored string, a argument) string { return putSorted(stored, entry(a.key, a.n)) }),
	writes("SortedSet.Incr", 5, []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return text(in.scores.Incr(ctx, in.key, float64(in.n)))
		},
		func(stored string, a argument) string { return fmt.Sprint(scoreOf(stored, a.key) + a.n) },
		func(stored string, a argument) string {
			return putSorted(stored, entry(a.key, scoreOf(stored, a.key)+a.n))
		}),
	writes("SortedSet.Delete", 2, []place{scores},
		func(ctx context.Context, in invocation) (string, error) { return text(in.scores.Delete(ctx, in.key)) },
		timesKey,
		lessKey),
	writes("SortedSet.DeleteByScore", 4, []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return text(in.scores.DeleteByScore(ctx, 0, float64(in.n)))
		},
		func(stored string, a argument) string { return size(upTo(ascending(stored), a.n), a) },
		func(stored string, a argument) string {
			for word := range strings.FieldsSeq(upTo(ascending(stored), a.n)) {
				stored = without(stored, keyOf(word))
			}
			return stored
		}),
	writes("SortedSet.Clear", 1, []place{scores},
		func(ctx context.Context, in invocation) (string, error) { return "", in.scores.Clear(ctx) },
		nothing,
		nothing),
	reads("SortedSet.Score", []place{scores},
		func(ctx context.Context, in invocation) (string, error) { return texts(in.scores.Score(ctx, in.key)) },
		func(stored string, a argument) string {
			return textAnd(scoreOf(stored, a.key), without(stored, a.key) != stored)
		}),
	reads("SortedSet.Rank", []place{scores},
		func(ctx context.Context, in invocation) (string, error) { return texts(in.scores.Rank(ctx, in.key)) },
		func(stored string, a argument) string { return rankIn(ascending(stored), a.key) }),
	reads("SortedSet.RankDesc", []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return texts(in.scores.RankDesc(ctx, in.key))
		},
		func(stored string, a argument) string { return rankIn(descending(stored), a.key) }),
	reads("SortedSet.Len", []place{scores},
		func(ctx context.Context, in invocation) (string, error) { return text(in.scores.Len(ctx)) },
		size),
	reads("SortedSet.All", []place{scores},
		func(ctx context.Context, in invocation) (string, error) { return scored(collect(in.scores.All(ctx))) },
		func(stored string, _ argument) string { return join(ascending(stored)) }),
	reads("SortedSet.Range", []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return scored(in.scores.Range(ctx, 0, len(keys)))
		},
		func(stored string, _ argument) string { return join(ascending(stored)) }),
	reads("SortedSet.RangeDesc", []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return scored(in.scores.RangeDesc(ctx, 0, len(keys)))
		},
		func(stored string, _ argument) string { return join(descending(stored)) }),
	reads("SortedSet.RangeByScore", []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return scored(in.scores.RangeByScore(ctx, 0, float64(in.n), 0, len(keys)))
		},
		func(stored string, a argument) string { return upTo(ascending(stored), a.n) }),
	reads("SortedSet.RangeByScoreDesc", []place{scores},
		func(ctx context.Context, in invocation) (string, error) {
			return scored(in.scores.RangeByScoreDesc(ctx, 0, float64(in.n), 0, len(keys)))
		},
		func(stored string, a argument) string { return upTo(descending(stored), a.n) }),
}

func scoreOf(content, member string) int64 {
	score, _ := lookup(content, member)
	return number(score)
}

// ascending returns the words of a sorted set by score. Its content is in the order of the members, which breaks ties.
func ascending(content string) []string {
	return slices.SortedStableFunc(strings.FieldsSeq(content), func(a, b string) int {
		return cmp.Compare(scoreOf(a, keyOf(a)), scoreOf(b, keyOf(b)))
	})
}

func descending(content string) []string {
	all := ascending(content)
	slices.Reverse(all)
	return all
}

func rankIn(all []string, member string) string {
	i := slices.IndexFunc(all, func(word string) bool { return keyOf(word) == member })
	return textAnd(max(i, 0), i >= 0)
}

func upTo(all []string, most int64) string {
	return join(slices.DeleteFunc(all, func(word string) bool { return scoreOf(word, keyOf(word)) > most }))
}
