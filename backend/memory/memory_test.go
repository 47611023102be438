package memory_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
)

// Package conformance checks the contract. These tests cover what only this backend has.

func op(kind backend.Kind, key string, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: key, Args: args}
}

func try(b *memory.Backend, ops ...backend.Op) error {
	_, err := b.Write(context.Background(), backend.WritePlan{Ops: ops})
	return err
}

func keys(b *memory.Backend) []string { return slices.Sorted(maps.Keys(b.Dump())) }

func TestZeroValueIsReady(t *testing.T) {
	var b memory.Backend
	assert.Empty(t, b.Dump())
	require.NoError(t, try(&b, op(backend.Unlink, "k"), op(backend.Set, "k", "v")))
	assert.Equal(t, []string{"k"}, keys(&b))
}

func TestFailNextFailsCallsInTurn(t *testing.T) {
	b, down := memory.New(), errors.New("down")
	b.FailNext(nil, down, down, down)
	require.NoError(t, try(b, op(backend.Set, "first", "v")))

	err := try(b, op(backend.Set, "second", "v"))
	require.ErrorIs(t, err, down)
	require.ErrorIs(t, err, backend.ErrNotApplied)
	_, err = b.Read(t.Context())
	require.ErrorIs(t, err, down)
	assert.Equal(t, map[string]error{"": down}, maps.Collect(b.Scan(t.Context(), backend.ScanRequest{})))

	require.NoError(t, try(b, op(backend.Set, "third", "v")))
	assert.Equal(t, []string{"first", "third"}, keys(b))
}

func TestLostReplyWaitsForAWriteAndAppliesIt(t *testing.T) {
	b := memory.New()
	b.FailNext(memory.ErrReplyLost)
	_, err := b.Read(t.Context())
	require.NoError(t, err)

	err = try(b, op(backend.Set, "k", "v"))
	require.ErrorIs(t, err, memory.ErrReplyLost)
	require.NotErrorIs(t, err, backend.ErrNotApplied)
	assert.Equal(t, []string{"k"}, keys(b))
	assert.NoError(t, try(b))
}

func TestDumpIsACopy(t *testing.T) {
	b := memory.New()
	require.NoError(t, try(b, op(backend.HSet, "h", "f", "v"), op(backend.RPush, "l", "v"), op(backend.ZAdd, "z", "1", "m")))
	dump := b.Dump()
	dump["h"].Hash["f"], dump["l"].List[0], dump["z"].ZSet["m"] = "changed", "changed", 2
	assert.Equal(t, backend.Dump{
		"h": {Type: backend.TypeHash, Hash: map[string]string{"f": "v"}},
		"l": {Type: backend.TypeList, List: []string{"v"}},
		"z": {Type: backend.TypeZSet, ZSet: map[string]float64{"m": 1}},
	}, b.Dump())
}

func TestScanStopsWhenItsContextEnds(t *testing.T) {
	b := memory.New()
	require.NoError(t, try(b, op(backend.Set, "a", "v"), op(backend.Set, "b", "v")))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	got := map[string]error{}
	for key, err := range b.Scan(ctx, backend.ScanRequest{}) {
		got[key] = err
		cancel()
	}
	assert.Equal(t, map[string]error{"a": nil, "": context.Canceled}, got)
}

func TestTheClockRunsByItself(t *testing.T) {
	b := memory.New()
	require.NoError(t, try(b, op(backend.Set, "k", "v"), op(backend.ExpireIn, "k", "1")))
	assert.Eventually(t, func() bool { return len(b.Dump()) == 0 }, 10*time.Second, time.Millisecond)
}

func TestKeysExpireInTheOrderOfTheirDeadlines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const never = -1
		b, hoursLeft := memory.New(), map[string]int{}
		key := rapid.StringMatching("[a-h]")
		t.Repeat(map[string]func(*rapid.T){
			"expire": func(t *rapid.T) {
				k, hours := key.Draw(t, "key"), rapid.IntRange(1, 6).Draw(t, "hours")
				require.NoError(t, try(b, op(backend.Set, k, "v"), op(backend.ExpireIn, k, strconv.Itoa(hours*3_600_000))))
				hoursLeft[k] = hours
			},
			"persist": func(t *rapid.T) {
				k := key.Draw(t, "key")
				require.NoError(t, try(b, op(backend.Set, k, "v"), op(backend.Persist, k)))
				hoursLeft[k] = never
			},
			"unlink": func(t *rapid.T) {
				k := key.Draw(t, "key")
				require.NoError(t, try(b, op(backend.Unlink, k)))
				delete(hoursLeft, k)
			},
			"advance": func(*rapid.T) {
				b.Advance(time.Hour)
				for k := range hoursLeft {
					hoursLeft[k]--
					if hoursLeft[k] == 0 {
						delete(hoursLeft, k)
					}
				}
			},
			"": func(t *rapid.T) { require.Equal(t, slices.Sorted(maps.Keys(hoursLeft)), keys(b)) },
		})
	})
}

func TestSortedSetStaysInOrderThroughFewAndManyEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, scores := memory.New(), map[string]int{}
		for round, edits := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 20, 200, 600}), 1, 5).Draw(t, "edits") {
			stride := rapid.IntRange(1, 50).Draw(t, "stride")
			for i := range edits {
				member, score := strconv.Itoa(i*stride%401), (i+round)%7
				edit := op(backend.ZAdd, "z", strconv.Itoa(score), member)
				scores[member] = score
				if score == 6 {
					edit = op(backend.ZRem, "z", member)
					delete(scores, member)
				}
				require.NoError(t, try(b, edit))
			}
			var want backend.Reply
			byScore := func(x, y string) int { return cmp.Or(cmp.Compare(scores[x], scores[y]), cmp.Compare(x, y)) }
			for _, member := range slices.SortedFunc(maps.Keys(scores), byScore) {
				want = append(want, backend.Text(member), backend.Int(int64(scores[member])))
			}
			results, err := b.Read(context.Background(), backend.ReadPlan{Ops: []backend.Op{op(backend.ZRange, "z", "0", "-1")}})
			require.NoError(t, err)
			require.Equal(t, want, results[0].Replies[0])
		}
	})
}
