package rediscmd_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
)

func TestScriptFlush(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		b := open(t, at(server.Addr))
		plans := slices.Repeat([]backend.ReadPlan{reads(op(backend.LLen, "l"), op(backend.Deadline, "l"))}, 200)
		for n := range int64(3) {
			server.Must(t, "SCRIPT", "FLUSH")
			require.NoError(t, server.ResetCounts())
			write(t, b, op(backend.RPush, "l", "x"))
			results, err := b.Read(t.Context(), plans...)
			require.NoError(t, err)
			for _, result := range results {
				require.Equal(t, backend.ReadResult{Replies: []backend.Reply{{backend.Int(n + 1)}, {{}}}}, result)
			}
			counts, err := server.CommandCounts()
			require.NoError(t, err)
			require.Less(t, counts["eval"], len(plans)/2, "most plans go without the script's source")
		}
	})
}

func TestFullServer(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		b := open(t, at(server.Addr))
		write(t, b, op(backend.Set, "s", "v"), op(backend.HSet, "h", "f", "v"), op(backend.XPut, "log", "1-1", "a", "1-2", "b"), op(backend.ZAdd, "z", "1", "m"))
		server.Must(t, "CONFIG", "SET", "maxmemory", "1")

		for _, plan := range []backend.WritePlan{
			writes(op(backend.RPush, "l", "x")),
			writes(op(backend.Set, "s", "new"), op(backend.RPush, "l", "x")),
			writes(op(backend.Unlink, "h"), op(backend.HSet, "h", "f", "new")),
			writes(op(backend.Unlink, "none"), op(backend.Set, "s", "new")),
			writes(op(backend.XAdd, "log", "c", "d")),
			writes(op(backend.XAdd, "log", "c"), op(backend.XCap, "h", "h", "log", "last", "1")),
			writes(op(backend.XPut, "log", "1-1", "skipped", "2-0", "c")),
			writes(op(backend.XCap, "h", "h", "log", "last", "1")),
			writes(op(backend.XTrim, "log", "1-2"), op(backend.HSet, "h", "last", "1-1")),
			writes(op(backend.Publish, "s", "hint"), op(backend.XDel, "log", "1-1"), op(backend.XAdd, "log", "c")),
			{Guards: []backend.Op{op(backend.Between, "n", "0", "0")}, Ops: []backend.Op{op(backend.Unlink, "s"), op(backend.IncrGuarded, "n", "1")}},
		} {
			_, err := b.Write(t.Context(), plan)
			require.ErrorIs(t, err, backend.ErrNotApplied, plan)
			require.ErrorContains(t, err, "maxmemory")
		}
		require.Equal(t, []string{"v", "f", "v"}, read(t, b, op(backend.Get, "s"), op(backend.HGetAll, "h")))
		require.Equal(t, []string{"2", "1-2"}, read(t, b, op(backend.XLen, "log"), op(backend.XLastID, "log")))
		write(t, b, op(backend.XDel, "log", "1-1"), op(backend.XTrim, "log", "2-0"), op(backend.ZRemRangeByScore, "z", "1", "1"))
		write(t, b, op(backend.HDel, "h", "f"), op(backend.Unlink, "s"), op(backend.Unlink, "log"), op(backend.Publish, "s", "hint"))
		require.Empty(t, scan(t, b, ""))
	})
}

func TestReadOnlyReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	primary.Must(t, "SET", "s", "v")
	replica := redistest.StartReplica(t, primary)
	eachDriver(t, func(t *testing.T, open opener) {
		b := open(t, at(replica.Addr))
		_, err := b.Write(t.Context(), writes(op(backend.Unlink, "s"), op(backend.RPush, "l", "x")))
		require.ErrorIs(t, err, backend.ErrNotApplied)
		require.Regexp(t, "^READONLY ", err.Error())
		require.Equal(t, []string{"v", ""}, read(t, b, op(backend.Get, "s"), op(backend.Deadline, "s")))
	})
}

func TestDeniedCommandWritesNothing(t *testing.T) {
	plan := writes(
		op(backend.Set, "app:s", "new"), op(backend.HSet, "app:h", "f", "v", "g", "v"), op(backend.HDel, "app:h", "f"),
		op(backend.HMax, "app:h", "n", "1"), op(backend.RPush, "app:l", "x"), op(backend.SAdd, "app:e", "a", "b"),
		op(backend.SRem, "app:e", "a"), op(backend.ZAdd, "app:z", "1", "a", "2", "b"), op(backend.ZRem, "app:z", "a"),
		op(backend.ExpireIn, "app:z", "900000"), op(backend.Persist, "app:z"), op(backend.Unlink, "app:old"),
	)
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "SET", "app:old", "v", "EX", "900")
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~app:*", "+@all")
		b := open(t, access{addrs: []string{server.Addr}, user: "app"})
		refused := func(command string, plan backend.WritePlan) {
			server.Must(t, "ACL", "SETUSER", "app", "+@all", "-"+command)
			_, err := b.Write(t.Context(), plan)
			require.ErrorIs(t, err, backend.ErrNotApplied, command)
			require.Equal(t, []any{"app:old"}, server.Must(t, "KEYS", "*"), command)
		}
		for command := range strings.FieldsSeq("evalsha type time set hset hget hdel rpush sadd srem zadd zrem pexpireat persist unlink") {
			refused(command, plan)
		}
		for _, inherit := range []backend.Kind{backend.Inherit, backend.InheritIfNone} {
			for _, command := range []string{"pexpireat", "time"} {
				refused(command, backend.WritePlan{
					Guards: []backend.Op{op(backend.Contains, "app:old", "v"), op(backend.Outlives, "app:old", "0")},
					Ops:    []backend.Op{op(inherit, "app:old"), op(backend.RPush, "app:l", "x")},
				})
			}
		}

		server.Must(t, "ACL", "SETUSER", "app", "+@all")
		write(t, b, plan.Ops...)
		require.ElementsMatch(t, []string{"app:s", "app:h", "app:l", "app:e", "app:z"}, scan(t, b, ""))
	})
}

// Each write runs on its own, and without guards, since another op that needs the same command would hide a missing probe.
func TestNoDeniedCommandStopsAnyKindOfWriteHalfway(t *testing.T) {
	var plans []backend.WritePlan
	for _, last := range []backend.Op{
		op(backend.Set, "k", "v"), op(backend.IncrBy, "k", "9223372036854775807"), op(backend.Unlink, "old"),
		op(backend.HSet, "k", "f", "v"), op(backend.HDel, "meta", "f"), op(backend.HPrepend, "k", "f", "v", "9"), op(backend.HMax, "k", "f", "1"),
		op(backend.HFollow, "meta", "manifest", "rev", "", "2"), op(backend.HSetFrom, "k", "k", "old", "f", ""),
		op(backend.RPush, "k", "v"), op(backend.SAdd, "k", "m"), op(backend.SRem, "k", "m"),
		op(backend.ZAdd, "k", "1", "m"), op(backend.ZRem, "k", "m"), op(backend.ZIncrBy, "k", "1", "m"),
		op(backend.ExpireAt, "old", "9000000000000"), op(backend.ExpireIn, "old", "900000"), op(backend.ExpireAlong, "meta"), op(backend.Persist, "old"),
		op(backend.Enlist, "meta", "meta", "old", "gone"), op(backend.Enlist, "k", "k", "old"),
		op(backend.ZRemRangeByScore, "k", "0", "1"), op(backend.IncrGuarded, "k", "9223372036854775807"), op(backend.Publish, "k", "hint"),
		op(backend.XAdd, "log", "v", "w"), op(backend.XPut, "log", "1-1", "v", "2-0", "w"), op(backend.XDel, "log", "1-1"),
		op(backend.XTrim, "log", "1-2"), op(backend.XCap, "k", "k", "log", "f", "1"),
	} {
		first, newHash := op(backend.HSet, "first", "f", "v"), op(backend.HSet, "k", "rev", "1")
		for _, before := range [][]backend.Op{
			nil, {first}, {newHash}, {op(backend.Inherit, "old")}, {op(backend.InheritIfNone, "old")}, {op(backend.InheritIfNone, "old"), first},
		} {
			plan := writes(append(before, last)...)
			if last.Kind == backend.IncrGuarded {
				plan.Guards = []backend.Op{op(backend.Between, "k", "0", "0")}
			}
			if plan.Validate() == nil {
				plans = append(plans, plan)
			}
		}
	}
	// The shortcut takes an XCap only right after its XAdd.
	plans = append(plans, writes(op(backend.XAdd, "log", "v"), op(backend.XCap, "k", "k", "log", "f", "1")))
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all")
		admin, b := open(t, at(server.Addr)), open(t, access{addrs: []string{server.Addr}, user: "app"})
		for _, rule := range append(documentedRules(t), "+pttl") {
			// Redis 6.2 cannot deny a subcommand alone.
			command, _, _ := strings.Cut(rule[1:], "|")
			if _, err := server.Do(t.Context(), "ACL", "SETUSER", "app", "+@all", "-"+command); err != nil {
				require.Equal(t, "+pexpiretime", rule)
				continue
			}
			for _, plan := range plans {
				write(t, admin, op(backend.Unlink, "log"), op(backend.XPut, "log", "1-1", "a", "1-2", "b", "1-3", "c"), op(backend.Unlink, "k"), op(backend.Unlink, "first"), op(backend.Set, "old", "v"), op(backend.ExpireIn, "old", "900000"),
					op(backend.Unlink, "meta"), op(backend.HSet, "meta", "rev", "1", "manifest", "1", "k:gone", "1", "f", "v"))
				if _, err := b.Write(t.Context(), plan); err != nil {
					require.ErrorIs(t, err, backend.ErrNotApplied, "without %s: %v", rule, plan)
					require.Equal(t, []string{"3", "none", "none"},
						read(t, admin, op(backend.XLen, "log"), op(backend.Type, "first"), op(backend.Type, "k")), "without %s: %v", rule, plan)
				}
			}
		}
	})
}

// documentedRules returns the ACL rules of the package's doc, the optional ones too, which must be those of the manual too.
func documentedRules(t *testing.T) (rules []string) {
	t.Helper()
	source, err := os.ReadFile("rediscmd.go")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../docs/guarantees.md")
	require.NoError(t, err)
	for _, line := range regexp.MustCompile(`(?m)^//\t(\+\S+(?: \+\S+)*)`).FindAllStringSubmatch(string(source), -1) {
		require.Contains(t, strings.ReplaceAll(string(manual), `\|`, "|"), line[1], "the manual has another list")
		rules = append(rules, strings.Fields(line[1])...)
	}
	require.NotEmpty(t, rules)
	return rules
}

func TestDocumentedPermissionsSuffice(t *testing.T) {
	rules := documentedRules(t)
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "+ping")
		for _, rule := range rules {
			if _, err := server.Do(t.Context(), "ACL", "SETUSER", "app", rule); err != nil {
				require.Equal(t, "+pexpiretime", rule)
				server.Must(t, "ACL", "SETUSER", "app", "+pttl")
			}
		}
		tour(t, open(t, access{addrs: []string{server.Addr}, user: "app"}))
	})
}

func TestDeniedTransactionFallsBackToScript(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "SET", "s", "v")
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-multi")
		b := open(t, access{addrs: []string{server.Addr}, user: "app"})
		require.Equal(t, []string{"v", "0"}, read(t, b, op(backend.Get, "s"), op(backend.HLen, "h")))
	})
}

func TestOutlivesIsReadWithOrWithoutPTTL(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "SET", "s", "v", "EX", "900")
		rules := []string{"+@all"}
		if _, err := server.Do(t.Context(), "PEXPIRETIME", "s"); err == nil {
			rules = append(rules, "-pttl")
		}
		for _, rule := range rules {
			server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", rule)
			b := open(t, access{addrs: []string{server.Addr}, user: "app"})
			for range 2 {
				require.NoError(t, server.ResetCounts())
				require.Equal(t, []string{"v", "1", "0", "1"}, read(t, b, op(backend.Get, "s"),
					op(backend.Outlives, "s", "0"), op(backend.Outlives, "s", "900000"), op(backend.Outlives, "none", "0")))
			}
			counts, err := server.CommandCounts()
			require.NoError(t, err)
			require.Equal(t, rule == "+@all", counts["multi"] > 0, "a transaction is tried only while PTTL is allowed")
		}
	})
}
