package property_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

// valueField is the AppendList or a live field. The model knows each by its history: the words written to it.
type valueField struct {
	name string
	// least is the shortest history that can be assigned.
	least  int
	shows  func(history []string) any
	assign func(p *Parts, history []string)
	// write stores one more word at once. The empty word clears a live field.
	write func(ctx context.Context, r *automap.Repository[Estate], path automap.Path, word string) error
}

const logField = 0

var valueFields = [...]valueField{
	logField: {
		name:   "log",
		shows:  func(h []string) any { return append([]string{}, h...) },
		assign: func(p *Parts, h []string) { p.Log = automap.AppendListOf(h...) },
		write: func(ctx context.Context, r *automap.Repository[Estate], path automap.Path, word string) error {
			log, err := automap.Open[automap.AppendList[string]](r, path)
			if err == nil {
				_, err = log.Append(ctx, word)
			}
			return err
		},
	},
	{
		name: "hits", least: 1,
		shows:  func(h []string) any { return letters(h) },
		assign: func(p *Parts, h []string) { p.Hits = automap.CounterOf(letters(h)) },
		write: live(func(ctx context.Context, c *automap.Counter, word string) error {
			return testbed.ErrOf(c.Incr(ctx, int64(len(word))))
		}),
	},
	{
		name: "motto", least: 1,
		shows: func(h []string) any {
			if len(h) == 0 {
				return nil
			}
			return h[len(h)-1]
		},
		assign: func(p *Parts, h []string) { p.Motto = automap.ValueOf(h[len(h)-1]) },
		write:  live(func(ctx context.Context, v *automap.Value[string], word string) error { return v.Put(ctx, word) }),
	},
	{
		name:   "keys",
		shows:  func(h []string) any { return distinct(h) },
		assign: func(p *Parts, h []string) { p.Keys = automap.SetOf(distinct(h)...) },
		write: live(func(ctx context.Context, s *automap.Set[string], word string) error {
			return testbed.ErrOf(s.Insert(ctx, word))
		}),
	},
	{
		name:   "scores",
		shows:  func(h []string) any { return tally(h) },
		assign: func(p *Parts, h []string) { p.Scores = automap.SortedSetOf(tally(h)...) },
		write: live(func(ctx context.Context, s *automap.SortedSet[string], word string) error {
			return testbed.ErrOf(s.Incr(ctx, word, 1))
		}),
	},
	{
		name:   "attrs",
		shows:  func(h []string) any { return lengths(h) },
		assign: func(p *Parts, h []string) { p.Attrs = automap.MapOf(lengths(h)) },
		write:  live(func(ctx context.Context, m *automap.Map[int], word string) error { return m.Put(ctx, word, len(word)) }),
	},
}

func live[F any, P interface {
	*F
	Clear(context.Context) error
}](write func(context.Context, P, string) error) func(context.Context, *automap.Repository[Estate], automap.Path, string) error {
	return func(ctx context.Context, r *automap.Repository[Estate], path automap.Path, word string) error {
		field, err := automap.Open[F](r, path)
		switch {
		case err != nil:
			return err
		case word == "":
			return P(field).Clear(ctx)
		}
		return write(ctx, field, word)
	}
}

func letters(words []string) int64 { return int64(len(strings.Join(words, ""))) }

func lengths(words []string) map[string]int {
	all := map[string]int{}
	for _, word := range words {
		all[word] = len(word)
	}
	return all
}

func distinct(words []string) []string {
	return append([]string{}, slices.Sorted(maps.Keys(lengths(words)))...)
}

func tally(words []string) []automap.Scored[string] {
	counts := map[string]float64{}
	for _, word := range words {
		counts[word]++
	}
	all := mapped(distinct(words), func(word string) automap.Scored[string] {
		return automap.Scored[string]{Member: word, Score: counts[word]}
	})
	slices.SortStableFunc(all, func(a, b automap.Scored[string]) int { return cmp.Compare(a.Score, b.Score) })
	return all
}
