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
		return pick(d, "root", "meta", "n", "l", "s", "z")
	}
	return usual
}

func (d planDraw) store() (ops []backend.Op) {
	for _, o := range []backend.Op{
		op(backend.Set, "root", pick(d, "a marker", "a marker", "other")), op(backend.HSet, "meta", "rev", "1", pick(d, "f", "f", "look"), "1t"),
		op(backend.Set, "n", pick(d, "7", "9223372036854775800", "-9007199254740992", "x")), op(backend.RPush, "l", "a"),
		op(backend.SAdd, "s", "m"), op(backend.ZAdd, "z", "inf", "m"),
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
		return plan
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
	return plan
}

// manifest returns the ops that give the hash "meta" a manifest, which mostly counts, and mostly lists the keys.
func (d planDraw) manifest() (ops []backend.Op) {
	for _, pair := range [][]string{{"manifest", pick(d, "1", "1", "1", "0")}, {"k:l", "1"}, {"k:s", "1"}, {"k:n", "1"}} {
		if d.IntN(8) > 0 {
			ops = append(ops, op(backend.HSet, "meta", pair...))
		}
	}
	return ops
}

// onManifest returns a plan with the guards and the Enlist that WithEviction adds, which mostly name the same keys.
func (d planDraw) onManifest(plan backend.WritePlan) backend.WritePlan {
	names := func() []string { return pick(d, []string{"meta"}, []string{"meta", "l"}, []string{"meta", "s", "n"}) }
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

func TestShortcutAgreesWithTheGeneralCase(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		d := planDraw{rand.New(rand.NewPCG(testbed.Seed(t), 0))}
		run := func(store []backend.Op, plan backend.WritePlan) []any {
			bed.Server.Must(t, "FLUSHALL")
			write(t, bed.Backend, store...)
			result, err := bed.Backend.Write(t.Context(), plan)
			after := bed.Dump()
			for key, entry := range after {
				// A deadline that ExpireIn gave differs between two runs.
				if left := time.UnixMilli(entry.Deadline).Sub(time.Now().Add(time.Hour)); left.Abs() < time.Minute {
					entry.Deadline = 1
					after[key] = entry
				}
			}
			return []any{result, err, after}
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

func TestEverydayCallsTakeTheShortcut(t *testing.T) {
	bed := testbed.GoRedis.New(t)
	if strings.HasPrefix(must.Get(bed.Server.Info("server"))(t)["redis_version"], "6.") {
		t.Skip("Redis 6.2 always takes the general case")
	}
	client := redis.NewClient(&redis.Options{Addr: bed.Addr})
	defer client.Close()
	client.AddHook(headerSpoiler{})
	b := goredis.New(client)
	for id, options := range map[string][]automap.RepoOption{"lasting": nil, "mortal": {automap.WithTTL(time.Hour)}} {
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
