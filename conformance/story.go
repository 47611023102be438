package conformance

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// golden holds what is stored after each step of each story, with hash tags.
//
//go:embed golden/*.txt
var golden embed.FS

func storyCases() []testCase {
	return slices.Concat(
		story("lists", "Lists at any depth are stored in the golden layout.", tellLists),
		story("live", "Live fields are stored in the golden layout.", tellLive),
		story("indexes", "Indexes and deadlines are stored in the golden layout.", tellIndexes),
	)
}

// telling is one run of a story: a series of calls to a Repository, whose stored data is compared with a golden file.
// Its object has the id "foo".
type telling[T any] struct {
	*store
	ctx    context.Context
	repo   *automap.Repository[T]
	layout strings.Builder
}

// story returns two cases that run tell and then delete the object: one with hash tags in its keys, and one without.
func story[T any](name, rule string, tell func(*telling[T])) []testCase {
	check := func(s *store, root string, options ...automap.RepoOption) {
		repo, err := automap.NewRepository[T](s.backend, options...)
		require.NoError(s.t, err)
		t := &telling[T]{store: s, ctx: s.t.Context(), repo: repo}
		tell(t)
		t.step("delete", repo.Delete(t.ctx, "foo"))
		expected, err := golden.ReadFile("golden/" + name + ".txt")
		require.NoError(s.t, err)
		require.Equal(s.t, strings.ReplaceAll(string(expected), "{foo}", root), t.layout.String())
	}
	return []testCase{
		{"story/" + name, rule, func(s *store) {
			if s.info.Sharded {
				s.t.Skip("a sharded backend needs hash tags")
			}
			check(s, "foo")
		}},
		{"story/" + name + "-tagged", rule, func(s *store) { check(s, "{foo}", automap.WithHashTags()) }},
	}
}

// must ends the story at an error. It skips it if the driver has not declared a Kind that automap needs.
func (t *telling[T]) must(err error) {
	t.t.Helper()
	if errors.Is(err, backend.ErrUnsupported) && slices.ContainsFunc(allSamples(), func(o backend.Op) bool { return !t.declares(o.Kind) }) {
		t.t.Skip(err)
	}
	require.NoError(t.t, err)
}

func allSamples() []backend.Op {
	return slices.Concat(samples(readRules()), samples(guardRules()), samples(writeRules()))
}

// step records what is stored after a call that must have succeeded.
func (t *telling[T]) step(name string, err error) {
	t.t.Helper()
	t.must(err)
	t.layout.WriteString("== " + name + "\n" + printed(t.dump()))
}

func (t *telling[T]) update(name string, edit func(*T), options ...automap.Option) *T {
	t.t.Helper()
	// A driver whose guards never hold would be retried for ever.
	ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
	defer cancel()
	object, err := t.repo.Update(ctx, "foo", func(object *T) error {
		edit(object)
		return nil
	}, options...)
	t.step(name, err)
	return object
}

// printed returns a dump as text, with "<n>" for the token of the object's nth write.
func printed(dump backend.Dump) string {
	var lines, names []string
	for _, key := range slices.Sorted(maps.Keys(dump)) {
		entry := dump[key]
		head := key + " " + string(entry.Type)
		if entry.Deadline != 0 {
			head += " until " + decimal(entry.Deadline)
		}
		values := slices.Concat(entry.List, entry.Set)
		if entry.Type == backend.TypeString {
			values = []string{entry.String}
		}
		for _, field := range slices.Sorted(maps.Keys(entry.Hash)) {
			values = append(values, field+" = "+entry.Hash[field])
		}
		for _, member := range slices.Sorted(maps.Keys(entry.ZSet)) {
			values = append(values, fmt.Sprint(member, " = ", entry.ZSet[member]))
		}
		lines = append(lines, head+"\n\t"+strings.Join(values, "\n\t")+"\n")
		revs := slices.Collect(slices.Chunk([]byte(entry.Hash[layout.Revs]), layout.TokenSize))
		for i, rev := range revs {
			names = append(names, string(rev), "<"+decimal(len(revs)-i)+">")
		}
	}
	return strings.NewReplacer(append(names, "\x00", `\0`)...).Replace(strings.Join(lines, ""))
}
