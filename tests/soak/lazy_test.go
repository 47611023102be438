package soak_test

import (
	"errors"

	"github.com/automap/automap"
)

// handles points to the lazy fields of one object, whether they come from a copy of it or from Open.
type handles struct {
	guests *automap.LazyList[guest]
	// logs has the object's log, and the notes of each room that there is.
	logs   map[place]*automap.AppendList[string]
	stock  *automap.Counter
	motto  *automap.Value[string]
	tags   *automap.Set[string]
	prices *automap.Map[string]
	scores *automap.SortedSet[string]
}

func handlesOf(o object) handles {
	f := o.fields()
	logs := map[place]*automap.AppendList[string]{log: &f.Log}
	for _, slot := range roomSlots {
		if r := f.room(slot.id); r != nil {
			logs[slot.notes] = &r.Notes
		}
	}
	return handles{guests: &f.Guests, logs: logs, stock: o.stock(), motto: &f.Motto, tags: &f.Tags, prices: &f.Prices, scores: &f.Scores}
}

func openHandles[T any](repo *automap.Repository[T], id string) (handles, error) {
	var err error
	h := handles{
		guests: open[automap.LazyList[guest]](repo, &err, id, "guests"),
		logs:   map[place]*automap.AppendList[string]{log: open[automap.AppendList[string]](repo, &err, id, "log")},
		stock:  open[automap.Counter](repo, &err, id, "stock"),
		motto:  open[automap.Value[string]](repo, &err, id, "motto"),
		tags:   open[automap.Set[string]](repo, &err, id, "tags"),
		prices: open[automap.Map[string]](repo, &err, id, "prices"),
		scores: open[automap.SortedSet[string]](repo, &err, id, "scores"),
	}
	for _, slot := range roomSlots {
		h.logs[slot.notes] = open[automap.AppendList[string]](repo, &err, id, "rooms", slot.id, "notes")
	}
	return h, err
}

// open is automap.Open, which adds its error to errs.
func open[F, T any](repo *automap.Repository[T], errs *error, path ...string) *F {
	f, err := automap.Open[F](repo, path)
	*errs = errors.Join(*errs, err)
	return f
}

// lazyField tells how to read and assign a lazy field in memory.
type lazyField struct {
	name  string
	place place
	// inMemory returns the field's content, and whether it is loaded.
	inMemory func(handles) (string, bool)
	// assign replaces the field, and returns its new content.
	assign func(handles, argument) string
}

// argument is the random input of an edit or a method.
type argument struct {
	token, key string
	n          int64
}

var lazyFields = []lazyField{
	logField("AppendList", log),
	logField("AppendList of room a", notesA),
	logField("AppendList of room b", notesB),
	{
		"LazyList", guests,
		func(h handles) (string, bool) { return spellGuests(h.guests.Items()), h.guests.Loaded() },
		func(h handles, a argument) string {
			*h.guests = automap.LazyListOf(guest{a.key, a.token})
			return entry(a.key, a.token)
		},
	},
	{
		"Counter", stock,
		func(h handles) (string, bool) { return spellNumber(h.stock.Value()), h.stock.Loaded() },
		func(h handles, a argument) string {
			n := h.stock.Value() - a.n
			*h.stock = automap.CounterOf(n)
			return spellNumber(n)
		},
	},
	{
		"Value", motto,
		func(h handles) (string, bool) {
			value, _ := h.motto.Value()
			return value, h.motto.Loaded()
		},
		func(h handles, a argument) string {
			*h.motto = automap.ValueOf(a.token)
			return a.token
		},
	},
	{
		"Set", tags,
		func(h handles) (string, bool) { return sorted(h.tags.Items()), h.tags.Loaded() },
		func(h handles, a argument) string {
			*h.tags = automap.SetOf(a.key, a.token)
			return sorted([]string{a.key, a.token})
		},
	},
	{
		"Map", prices,
		func(h handles) (string, bool) { return spellPrices(h.prices.Items()), h.prices.Loaded() },
		func(h handles, a argument) string {
			*h.prices = automap.MapOf(map[string]string{a.key: a.token})
			return entry(a.key, a.token)
		},
	},
	{
		"SortedSet", scores,
		func(h handles) (string, bool) { return sorted(scoreWords(h.scores.Items())), h.scores.Loaded() },
		func(h handles, a argument) string {
			*h.scores = automap.SortedSetOf(automap.Scored[string]{Member: a.key, Score: float64(a.n)})
			return entry(a.key, a.n)
		},
	},
}

func logField(name string, p place) lazyField {
	return lazyField{
		name, p,
		func(h handles) (string, bool) {
			if h.logs[p] == nil {
				return "", false
			}
			return join(h.logs[p].Items()), h.logs[p].Loaded()
		},
		func(h handles, a argument) string {
			// Half of the assignments empty the list, which removes its key.
			entries := []string{a.token}[:a.n%2]
			*h.logs[p] = automap.AppendListOf(entries...)
			return join(entries)
		},
	}
}

// has reports whether the item that a place belongs to is there.
func (h handles) has(p place) bool { return p != notesA && p != notesB || h.logs[p] != nil }

func spellGuests(all []guest) string {
	var words []string
	for _, g := range all {
		words = append(words, entry(g.ID, g.Stamp))
	}
	return join(words)
}

func spellPrices(all map[string]string) string {
	var words []string
	for key, value := range all {
		words = append(words, entry(key, value))
	}
	return sorted(words)
}

func scoreWords(all []automap.Scored[string]) []string {
	var words []string
	for _, s := range all {
		words = append(words, entry(s.Member, s.Score))
	}
	return words
}
