package main

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
)

func TestSmokeRunReportsEverySection(t *testing.T) {
	redistest.Require(t)
	var names, out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-smoke", "-list"}, &names))
	require.NoError(t, run(t.Context(), []string{"-smoke"}, &out))
	require.NotEmpty(t, names.String())
	for name := range strings.Lines(names.String()) {
		assert.Contains(t, out.String(), "## "+name)
	}
	assert.Contains(t, out.String(), "| fetch/small/100/rueidis | automap, rueidis cache ÷ one key |")
	assert.Contains(t, out.String(), "| eviction/cycle/nested/100/goredis | automap, WithEviction ÷ automap |")
	for _, d := range drivers {
		assert.Contains(t, out.String(), "| sliding/fetch/small/100/"+d.name+" | round trips of automap, WithSlidingTTL | 1.000 | 1 | met |")
	}
	assert.Contains(t, out.String(), "| cached-cycle/plain/rueidis | automap, Update and WithCache ÷ one key |")
	assert.Contains(t, out.String(), "| hot/realistic/100/goredis | automap, Update: 256 writers ÷ 1 |")
	assert.NotRegexp(t, `NaN|Inf`, out.String())
}

func TestOnlyChoosesSections(t *testing.T) {
	var names strings.Builder
	require.NoError(t, run(t.Context(), []string{"-list", "-only", "^cycle/small/100/"}, &names))
	assert.Equal(t, "cycle/small/100/goredis\ncycle/small/100/rueidis\n", names.String())
	assert.ErrorContains(t, run(t.Context(), []string{"-only", "nothing"}, io.Discard), "no section matches")
	assert.ErrorContains(t, run(t.Context(), []string{"-only", "("}, io.Discard), "-only")
	assert.ErrorContains(t, run(t.Context(), []string{"fetch"}, io.Discard), "unexpected argument")
}

func TestItemsHaveTheStatedSizes(t *testing.T) {
	for want, item := range map[int]any{200: accountForm.wrap(objectID(0, 0), sampleAccount()), 25: smallFlats.numbered(50), 300: realisticFlats.numbered(50), 5000: letter} {
		text, err := json.Marshal(item)
		require.NoError(t, err)
		assert.InEpsilon(t, want, len(text), 0.03)
	}
}

func newTestRig(t *testing.T) *rig {
	redistest.Require(t)
	s, err := startServer()
	require.NoError(t, err)
	t.Cleanup(s.stop)
	return &rig{server: s, client: goRedis{s.admin}, effort: smoke, report: &report{out: io.Discard}}
}

func TestOneKeyRefusesAStaleWrite(t *testing.T) {
	ctx := t.Context()
	list, err := entrants(ctx, newTestRig(t), accounts, oneKey, oneKeyFastJSON, oneKeySetNX)
	require.NoError(t, err)
	for _, e := range list {
		require.NoError(t, e.Create(ctx, e.name, sampleAccount()))
		assert.ErrorIs(t, e.Create(ctx, e.name, sampleAccount()), errVersionChanged, e.name)
		// Nine rivals take the version from 1 to 10, which starts with the same digit.
		err := e.Cycle(ctx, e.name, func(*account) {
			for range 9 {
				require.NoError(t, e.Cycle(ctx, e.name, accounts.edit))
			}
		})
		assert.ErrorIs(t, err, errVersionChanged, e.name)
		assert.NoError(t, accounts.checkStored(ctx, e.witness, e.name, accounts.edited(9)), e.name)
	}
}

func TestHotObjectCountsFailuresAndRefusesALoss(t *testing.T) {
	for failure, lost := range map[error]bool{nil: true, automap.ErrConflict: false} {
		c := &crowd{writers: 2, update: func(context.Context) error { return failure }}
		c.work(t.Context(), smoke.hotTurn)
		assert.Equal(t, !lost, c.failed > 0)
		assert.Equal(t, lost, c.check(0) != nil)
	}
}

func TestQuickRunsTheTableAlone(t *testing.T) {
	var names strings.Builder
	require.NoError(t, run(t.Context(), []string{"-quick", "-list"}, &names))
	const objects, operations, live = 4, 4, 3
	assert.Equal(t, (objects*operations+live)*len(drivers), strings.Count(names.String(), "\n"))
}

func TestContenderRunsAlone(t *testing.T) {
	redistest.Require(t)
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-smoke", "-only", "^cycle/plain/", "-contender", "^automap$"}, &out))
	assert.Contains(t, out.String(), "\n| automap |")
	assert.NotContains(t, out.String(), "\n| one key |")
	assert.NotRegexp(t, `NaN|Inf`, out.String())
}

func TestContenderThatDoesLessIsRefused(t *testing.T) {
	r := newTestRig(t)
	few := buildings(smallFlats, 3)
	list, err := entrants(t.Context(), r, few, oneKey)
	require.NoError(t, err)
	c, err := newRace(r, few).cycle(t.Context(), list[0], 0)
	require.NoError(t, err)
	c.do = func(int) error { return list[0].Cycle(t.Context(), objectID(0, 0), func([]*smallFlat) {}) }
	assert.ErrorContains(t, r.compare(t.Context(), []contender{c}), "the result is wrong: the stored flats")
}

func TestTargetsAreMarked(t *testing.T) {
	var out strings.Builder
	r := &report{out: &out, section: "s"}
	r.target("near", 0.7, 0.7)
	r.target("far", 0.701, 0.7)
	r.summary()
	assert.Contains(t, out.String(), "1 of 2 are met")
	assert.Contains(t, out.String(), "| s | near | 0.700 | 0.7 | met |\n| s | far | 0.701 | 0.7 | **missed** |\n")
}
