package core_test

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var update = flag.Bool("update", false, "rewrite testdata/plans.txt")

var revs = regexp.MustCompile(`\b(revs?|look rev \w+) [0-9A-Z]{16,}\b`)

func TestPlansMatchTheGoldenText(t *testing.T) {
	const golden = "testdata/plans.txt"
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, b := must.Open[Building](t, bed.Backend), building()
		var got strings.Builder
		for _, step := range []struct {
			name string
			edit func()
		}{
			{"create", func() {}},
			{"change nothing", func() {}},
			{"edit the root", func() { b.Name = "Rose Court" }},
			{"edit an item", func() { b.Flats[0].Bedrooms = 2 }},
			{"add an item in front", func() { b.Flats = slices.Insert(b.Flats, 0, &Flat{ID: "1:a"}) }},
			{"move an item to the end", func() { b.Flats = append(b.Flats[1:], b.Flats[0]) }},
			{"add to lazy lists", func() { b.Mail.Add(Mail{ID: "m3"}); b.Visitors.Add(Person{ID: "v3"}) }},
			{"remove from a lazy list", func() { b.Visitors.Remove("v1") }},
			{"set a lazy list", func() { b.Visitors.Set([]Person{{ID: "v4"}}) }},
			{"remove an item", func() { b.Flats = b.Flats[1:] }},
		} {
			step.edit()
			before := bed.Dump()
			plan, err := repo.Plan(t.Context(), b)
			require.NoError(t, err)
			require.Equal(t, before, bed.Dump(), "Plan writes nothing")
			printed := plan.String()
			if b.Rev() != "" {
				printed = strings.ReplaceAll(printed, " rev "+b.Rev(), " rev <old>")
			}
			printed = revs.ReplaceAllString(printed, "$1 <new>")
			got.WriteString("== " + step.name + "\n" + printed + "\n")
			require.NoError(t, repo.Save(t.Context(), b))
			b = must.Fetch(t, repo, "foo")
		}
		if *update {
			require.NoError(t, os.WriteFile(golden, []byte(got.String()), 0o644))
		}
		want, err := os.ReadFile(golden)
		require.NoError(t, err)
		assert.Equal(t, string(want), got.String(), "after a change that is meant, run with -update")
	})
}
