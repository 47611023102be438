package rediscmd_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/streamid"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// viaGeneralCase returns a plan with one more guard, which holds, and which the shortcut does not know.
func viaGeneralCase(plan backend.WritePlan) backend.WritePlan {
	plan.Guards = append(slices.Clip(plan.Guards), op(backend.HLenIs, "nothing", "0"))
	return plan
}

// planDraw draws stores and plans on a few keys, each of which is mostly used as one type.
type planDraw struct{ *rand.Rand }

func pick[T any](d planDraw, choices ...T) T { return choices[d.IntN(len(choices))] }

// key mostly returns the usual one.
func (d planDraw) key(usual string) string {
	if d.IntN(12) == 0 {
		return pick(d, "root", "meta", "n", "l", "s", "z", "x")
	}
	return usual
}

func (d planDraw) store() (ops []backend.Op) {
	for _, o := range []backend.Op{
		op(backend.Set, "root", pick(d, "a marker", "a marker", "other")), op(backend.HSet, "meta", "rev", "1", pick(d, "f", "f", "look"), "1t"),
		op(backend.Set, "n", pick(d, "7", "9223372036854775800", "-9007199254740992", "x")), op(backend.RPush, "l", "a"),
		op(backend.SAdd, "s", "m"), op(backend.ZAdd, "z", "inf", "m"), op(backend.XPut, "x", "1-1", "a", "1-2", "b", future+"-0", "c"),
	} {
		if d.IntN(5) > 0 {
			ops = append(ops, o)
		}
		if d.IntN(3) == 0 {
			ops = append(ops, op(backend.ExpireAt, o.Key, pick(d, "99999999999999", "88888888888888")))
		}
	}
	return ops
}

func (d planDraw) plan() (plan backend.WritePlan) {
	for range d.IntN(3) {
		plan.Guards = append(plan.Guards, pick(d,
			op(backend.HasType, d.key("root"), "string"), op(backend.HasType, pick(d, "l", "new"), "none"), op(backend.Outlives, d.key("root"), "100"),
			op(backend.HEquals, d.key("meta"), "rev", "1"), op(backend.HAbsent, d.key("meta"), "look"),
			op(backend.Contains, d.key("root"), "absent", "marker"), op(backend.HContains, d.key("meta"), "f", ".", "t"),
		))
	}
	if d.IntN(4) > 0 {
		plan.Ops = append(plan.Ops, op(backend.InheritIfNone, d.key("root")))
	}
	if d.IntN(5) == 0 {
		plan.Ops = append(plan.Ops, pick(d, op(backend.IncrBy, d.key("n"), pick(d, "-1", "9")), op(backend.ZIncrBy, d.key("z"), pick(d, "1.5", "-inf"), "m")))
		return d.maybePublish(plan)
	}
	if d.IntN(4) == 0 {
		stream, hash := d.key("x"), d.key(pick(d, "meta", "meta", "new"))
		plan.Ops = append(plan.Ops, op(backend.XAdd, stream, slices.Repeat([]string{"v"}, pick(d, 1, 3))...))
		if d.IntN(4) > 0 {
			plan.Ops = append(plan.Ops, op(backend.XCap, hash, hash, d.key(stream), "f", pick(d, "1", "3", "9")))
		}
		if d.IntN(2) == 0 {
			return d.maybePublish(plan)
		}
	}
	for range 1 + d.IntN(4) {
		plan.Ops = append(plan.Ops, pick(d,
			op(backend.Set, d.key("root"), "new"), op(backend.HSet, d.key("meta"), "rev", "2", "look", "2t"), op(backend.HSet, d.key("new"), "f", ""),
			op(backend.RPush, d.key("l"), slices.Repeat([]string{"a", ""}, pick(d, 1, 40))...), op(backend.SAdd, d.key("s"), "m", "n"),
			op(backend.ZAdd, d.key("z"), "1", "m"), op(backend.HDel, d.key("meta"), "rev", "f"), op(backend.SRem, d.key("s"), "m"),
			op(backend.ZRem, d.key("z"), "m"), op(backend.Unlink, d.key("l")), op(backend.HFollow, d.key("meta"), "look", "rev", "t", "3"),
			op(backend.ExpireIn, d.key("root"), "3600000"),
		))
	}
	return d.maybePublish(plan)
}

func (d planDraw) maybePublish(plan backend.WritePlan) backend.WritePlan {
	if d.IntN(4) == 0 {
		plan.Ops = slices.Insert(plan.Ops, d.IntN(len(plan.Ops)+1), op(backend.Publish, "root", "hint"))
	}
	return plan
}

// manifest returns the ops that give the hash "meta" a manifest, which mostly counts, and mostly lists the keys.
func (d planDraw) manifest() (ops []backend.Op) {
	for _, pair := range [][]string{{"manifest", pick(d, "1", "1", "1", "0")}, {"k:l", "1"}, {"k:s", "1"}, {"k:n", "1"}, {"k:x", "1"}} {
		if d.IntN(8) > 0 {
			ops = append(ops, op(backend.HSet, "meta", pair...))
		}
	}
	return ops
}

// onManifest returns a plan with the guards and the Enlist that WithEviction adds, which mostly name the same keys.
func (d planDraw) onManifest(plan backend.WritePlan) backend.WritePlan {
	names := func() []string {
		return pick(d, []string{"meta"}, []string{"meta", "l"}, []string{"meta", "x"}, []string{"meta", "s", "n"})
	}
	checked := names()
	plan.Guards = append(plan.Guards, op(backend.Intact, "meta", checked...))
	if d.IntN(3) == 0 {
		plan.Guards = append(plan.Guards, op(backend.Listed, "meta", pick(d, "l", "z")))
	}
	end := slices.IndexFunc(plan.Ops, func(o backend.Op) bool { return o.Kind == backend.ExpireIn })
	if end < 0 {
		end = len(plan.Ops)
	}
	plan.Ops = slices.Insert(plan.Ops, end, op(backend.Enlist, "meta", pick(d, checked, checked, names())...))
	return plan
}

// withoutClock hides an id that XAdd has taken from the clock, since that differs between two runs.
func withoutClock(text string) string {
	if id, ok := streamid.Parse(text); ok && id.Millis > 1 && !strings.HasPrefix(text, future) {
		return "now"
	}
	return text
}

func TestShortcutAgreesWithTheGeneralCase(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		d := planDraw{rand.New(rand.NewPCG(testbed.Seed(t), 0))}
		run := func(store []backend.Op, plan backend.WritePlan) []any {
			bed.Server.Must(t, "FLUSHALL")
			write(t, bed.Backend, store...)
			require.NoError(t, bed.Server.ResetCounts())
			result, err := bed.Backend.Write(t.Context(), plan)
			published := must.Get(bed.Server.CommandCounts())(t)["publish"]
			after := bed.Dump()
			for _, reply := range result.Replies {
				for i := range reply {
					reply[i].Text = withoutClock(reply[i].Text)
				}
			}
			for key, entry := range after {
				// A deadline that ExpireIn gave differs between two runs.
				if left := time.UnixMilli(entry.Deadline).Sub(time.Now().Add(time.Hour)); left.Abs() < time.Minute {
					entry.Deadline = 1
				}
				entry.LastID = withoutClock(entry.LastID)
				for i := range entry.Stream {
					entry.Stream[i].ID = withoutClock(entry.Stream[i].ID)
				}
				for field, value := range entry.Hash {
					entry.Hash[field] = withoutClock(value)
				}
				after[key] = entry
			}
			return []any{result, err, after, published}
		}
		for i := range testbed.Scale(800, 6000) {
			store, plan := d.store(), d.plan()
			if i%2 == 0 {
				store, plan = append(store, d.manifest()...), d.onManifest(plan)
			}
			require.Equal(t, run(store, viaGeneralCase(plan)), run(store, plan), "%v, then\n%v", store, plan)
		}
	})
}

// headerSpoiler is a hook of go-redis that blanks the header of each write, without which the general case fails.
type headerSpoiler struct{}

func (headerSpoiler) DialHook(next redis.DialHook) redis.DialHook { return next }

func (headerSpoiler) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (headerSpoiler) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		for i, arg := range cmd.Args() {
			if text, _ := arg.(string); strings.HasPrefix(text, `["`) {
				cmd.Args()[i] = ""
			}
		}
		return next(ctx, cmd)
	}
}

// shortcutOnly returns a bed, and a backend on its server whose writes fail unless they take the shortcut.
func shortcutOnly(t *testing.T) (*testbed.Bed, backend.Backend) {
	bed := testbed.GoRedis.New(t)
	if strings.HasPrefix(must.Get(bed.Server.Info("server"))(t)["redis_version"], "6.") {
		t.Skip("Redis 6.2 always takes the general case")
	}
	client := redis.NewClient(&redis.Options{Addr: bed.Addr})
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	client.AddHook(headerSpoiler{})
	return bed, goredis.New(client)
}

func everydayOptions() map[string][]automap.RepoOption {
	return map[string][]automap.RepoOption{
		"lasting": nil, "mortal": {automap.WithTTL(time.Hour)},
		"notifying": {automap.WithNotifications()}, "both": {automap.WithTTL(time.Hour), automap.WithNotifications()},
	}
}

func TestEverydayCallsTakeTheShortcut(t *testing.T) {
	bed, b := shortcutOnly(t)
	for id, options := range everydayOptions() {
		repo := must.Open[sample.Building](t, b, options...)
		building := &sample.Building{ID: id, Flats: automap.List[*sample.Flat]{{ID: "1"}, {ID: "2"}}}
		must.Save(t, repo, building)
		building.Name, building.Flats[0].Bedrooms = "edited", 2
		building.Visitors.Add(sample.Person{ID: "p"})
		must.Save(t, repo, building)
		must.Get(building.Mail.Append(t.Context(), sample.Mail{}))(t)
		must.Get(building.Flats[0].Mail.Append(t.Context(), sample.Mail{}))(t)
		require.Equal(t, "edited", must.Fetch(t, repo, id).Name)
	}

	// Under WithEviction, a write that makes a new key takes the general case.
	building := &sample.Building{ID: "evictable", Flats: automap.List[*sample.Flat]{{ID: "1"}}}
	must.Save(t, must.Open[sample.Building](t, bed.Backend, automap.WithEviction()), building)
	must.Get(building.Flats[0].Mail.Append(t.Context(), sample.Mail{}))(t)
	repo := must.Open[sample.Building](t, b, automap.WithEviction())
	building = must.Fetch(t, repo, "evictable")
	building.Name, building.Flats[0].Bedrooms = "edited", 2
	must.Save(t, repo, building)
	must.Get(building.Flats[0].Mail.Append(t.Context(), sample.Mail{}))(t)

	_, err := b.Write(t.Context(), viaGeneralCase(writes(op(backend.Set, "k", "v"))))
	require.Error(t, err, "the hook does not stop the general case")
}

func TestAppendsToAStreamTakeTheShortcut(t *testing.T) {
	type chat struct {
		automap.Root
		ID     string              `json:"id"`
		Log    automap.Stream[int] `json:"log"`
		Recent automap.Stream[int] `json:"recent" automap:"max=2"`
	}
	bed, b := shortcutOnly(t)
	appendSome := func(c *chat) {
		for _, values := range [][]int{{1}, {2}, {3}, {4, 5, 6}} {
			must.Get(c.Log.Append(t.Context(), values...))(t)
			must.Get(c.Recent.Append(t.Context(), values...))(t)
		}
		require.Equal(t, 2, must.Get(c.Recent.Len(t.Context()))(t))
	}
	for id, options := range everydayOptions() {
		must.Save(t, must.Open[chat](t, bed.Backend, options...), &chat{ID: id})
		appendSome(must.Fetch(t, must.Open[chat](t, b, options...), id))
	}

	// Under WithEviction, the append that makes the stream takes the general case.
	c := &chat{ID: "evictable"}
	must.Save(t, must.Open[chat](t, bed.Backend, automap.WithEviction()), c)
	appendSome(c)
	appendSome(must.Fetch(t, must.Open[chat](t, b, automap.WithEviction(), automap.WithNotifications()), c.ID))
}
