package check_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/backend/memory"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// access says how to reach servers. A user has the password "secret".
type access struct {
	addrs             []string
	user              string
	wait, scriptReads bool
}

func at(addrs ...string) access { return access{addrs: addrs} }

func asApp(addrs ...string) access { return access{addrs: addrs, user: "app"} }

func (a access) password() string {
	if a.user == "" {
		return ""
	}
	return "secret"
}

func openGoRedis(t *testing.T, a access) backend.Backend {
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: a.addrs, Username: a.user, Password: a.password(), MaxRetries: -1, DialerRetries: 1,
	})
	t.Cleanup(func() { _ = client.Close() })
	var options []goredis.Option
	if a.wait {
		options = append(options, goredis.WithWait(1, time.Second))
	}
	if a.scriptReads {
		options = append(options, goredis.WithScriptReads())
	}
	return goredis.New(client, options...)
}

func openRueidis(t *testing.T, a access) backend.Backend {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: a.addrs, Username: a.user, Password: a.password(), DisableCache: true, ForceSingleClient: len(a.addrs) == 1,
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	var options []rueidisdriver.Option
	if a.wait {
		options = append(options, rueidisdriver.WithWait(1, time.Second))
	}
	if a.scriptReads {
		options = append(options, rueidisdriver.WithScriptReads())
	}
	return rueidisdriver.New(client, options...)
}

type opener func(*testing.T, access) backend.Backend

func eachDriver(t *testing.T, test func(*testing.T, opener)) {
	t.Run("goredis", func(t *testing.T) { test(t, openGoRedis) })
	t.Run("rueidis", func(t *testing.T) { test(t, openRueidis) })
}

func setPolicy(t *testing.T, server *redistest.Server, maxmemory, policy string) {
	server.Must(t, "CONFIG", "SET", "maxmemory", maxmemory)
	server.Must(t, "CONFIG", "SET", "maxmemory-policy", policy)
}

func setUser(t *testing.T, server *redistest.Server, rules ...string) {
	server.Must(t, slices.Concat([]string{"ACL", "SETUSER", "app", "reset", "on", ">secret"}, rules)...)
}

func TestEvictionPolicies(t *testing.T) {
	type Session struct {
		automap.Root
		ID   string    `json:"id"`
		Seen time.Time `automap:"updated,expires=30m"`
	}
	server := redistest.Start(t)
	eachDriver(t, func(t *testing.T, open opener) {
		b := testbed.Count(open(t, at(server.Addr)))
		lasting := must.Open[Note](t, b)
		expiring := []automap.AnyRepository{
			must.Open[Note](t, b, automap.WithTTL(time.Hour)), must.Open[Note](t, b, automap.WithSlidingTTL(time.Hour)), must.Open[Session](t, b),
		}
		prepared := must.Open[Note](t, b, automap.WithTTL(time.Hour), automap.WithEviction())

		setPolicy(t, server, "1gb", "noeviction")
		assert.Empty(t, findings(t, append(expiring, lasting)...))
		setPolicy(t, server, "0", "allkeys-lru")
		assert.Empty(t, findings(t, append(expiring, lasting)...), "a server with no limit never evicts")

		for _, policy := range []string{"allkeys-lru", "allkeys-random", "volatile-lru", "volatile-ttl"} {
			setPolicy(t, server, "1gb", policy)
			for _, repo := range expiring {
				oneFinding(t, repo, automap.ErrUnsupported, policy, "WithEviction")
			}
			assert.Equal(t, strings.HasPrefix(policy, "allkeys"), len(findings(t, lasting)) == 1, policy)
			assert.Empty(t, findings(t, prepared))
		}
	})
}

func TestADeadlineThatOneCallGave(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")
	eachDriver(t, func(t *testing.T, open opener) {
		server.Must(t, "FLUSHALL")
		notes := must.Open[Note](t, open(t, at(server.Addr)))
		must.Save(t, notes, &Note{ID: "lasting"})
		server.Must(t, "SET", "other:1", "", "EX", "900")
		server.Must(t, "SET", "note:lasting::w:lease", "", "EX", "900")
		assert.Empty(t, findings(t, notes))
		require.NoError(t, notes.Save(t.Context(), &Note{ID: "secret-token"}, automap.TTL(time.Hour)))
		assert.NotContains(t, oneFinding(t, notes, automap.ErrUnsupported, "volatile-lru").Text, "secret-token")
	})
}

func TestEachPrimaryIsAsked(t *testing.T) {
	bed := testbed.GoRedisCluster.New(t)
	t.Cleanup(func() {
		for _, node := range bed.Cluster.Nodes {
			for _, command := range []string{"CONFIG SET maxmemory 0", "CONFIG SET maxmemory-policy noeviction", "ACL DELUSER app"} {
				_, err := node.Do(context.Background(), strings.Fields(command)...)
				assert.NoError(t, err)
			}
		}
	})
	eachDriver(t, func(t *testing.T, open opener) {
		for _, node := range bed.Cluster.Nodes {
			setPolicy(t, node, "1gb", "volatile-lru")
			setUser(t, node, "~*", "+@all", "-multi", "-exec")
		}
		notes := must.Open[Note](t, open(t, asApp(bed.Addrs...)))
		assert.Empty(t, findings(t, notes))
		for _, node := range bed.Cluster.Nodes {
			setPolicy(t, node, "1gb", "allkeys-lfu")
			oneFinding(t, notes, automap.ErrUnsupported, "allkeys-lfu")
			setPolicy(t, node, "1gb", "volatile-lru")

			setUser(t, node, "~*", "+@all", "-hset")
			oneFinding(t, notes, automap.ErrUnsupported, "add +hset to")
			setUser(t, node, "~other:*", "+@all")
			oneFinding(t, notes, automap.ErrUnsupported, "~note:*")
			setUser(t, node, "~note:*", "+@all")
		}
		assert.Empty(t, bed.Keys())
	})
}

func TestAServerThatDoesNotTellItsPolicy(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
	setUser(t, server, "~*", "+@all", "-info")
	eachDriver(t, func(t *testing.T, open opener) {
		assert.Empty(t, findings(t, openUsers(t, open(t, asApp(server.Addr)))), "denied")
		assert.Empty(t, findings(t, openUsers(t, open(t, at(miniredis.RunT(t).Addr())))), "miniredis")
		for _, fault := range []redistest.Fault{{Action: redistest.Refuse}, {Action: redistest.Fail, Error: "ERR unknown command 'INFO'"}} {
			proxy := redistest.StartProxy(t, server.Addr)
			proxy.Inject(redistest.Command("INFO"), fault)
			assert.Empty(t, findings(t, openUsers(t, open(t, asApp(proxy.Addr)))), "%+v", fault)
		}
	})
}

func TestAProxyThatClosesTheConnectionOnINFO(t *testing.T) {
	server := redistest.Start(t)
	eachDriver(t, func(t *testing.T, open opener) {
		proxy := redistest.StartProxy(t, server.Addr)
		proxy.Inject(redistest.Command("INFO"), redistest.Fault{Action: redistest.Refuse})
		users := openUsers(t, open(t, at(proxy.Addr)))
		setPolicy(t, server, "1gb", "noeviction")
		assert.Empty(t, findings(t, users))
		setPolicy(t, server, "1gb", "allkeys-lru")
		oneFinding(t, users, automap.ErrUnsupported, "allkeys-lru")
	})
}

func TestAServerThatCannotBeReached(t *testing.T) {
	server := redistest.Start(t)
	eachDriver(t, func(t *testing.T, open opener) {
		for _, lastCommand := range []string{"EVAL", "INFO"} {
			proxy := redistest.StartProxy(t, server.Addr)
			b := open(t, at(proxy.Addr))
			down := false
			proxy.Inject(func(r redistest.Request) bool {
				down = down || strings.EqualFold(r.Args[0], lastCommand)
				return down
			}, redistest.Fault{Action: redistest.Refuse})

			all := findings(t, must.Open[User](t, b), must.Open[Note](t, b))
			require.Len(t, all, 2, "the Ref with no Link, and one error for the server")
			assert.NotErrorIs(t, all[1], automap.ErrUnsupported)
			assert.NotErrorIs(t, all[1], automap.ErrInvalid)
		}
	})

	b, down := memory.New(), errors.New("down")
	b.FailNext(down)
	oneFinding(t, must.Open[Note](t, b), down)
}

func TestAnEndedContext(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, automap.Check(ctx, must.Open[Note](t, bed.Backend)), context.Canceled)
	})
}

func TestAFullServerIsNoFinding(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "1")
	eachDriver(t, func(t *testing.T, open opener) {
		assert.Empty(t, findings(t, openUsers(t, open(t, at(server.Addr)))))
	})
}

// isRedis6 reports whether the server lacks what Redis 7 brought.
func isRedis6(t *testing.T, server *redistest.Server) bool {
	_, err := server.Do(t.Context(), "PEXPIRETIME", "k")
	return err != nil
}

// documentedRules returns the ACL list of the manual.
func documentedRules(t *testing.T, server *redistest.Server) []string {
	manual, err := os.ReadFile("../../docs/guarantees.md")
	require.NoError(t, err)
	list := strings.Join(regexp.MustCompile(`(?m)^\+.*$`).FindAllString(string(manual), -1), " ")
	if isRedis6(t, server) {
		list = strings.Replace(list, "+pexpiretime", "+pttl", 1)
	}
	// A single server never sends ASK.
	return slices.DeleteFunc(strings.Fields(list), func(rule string) bool { return rule == "+asking" })
}

func TestEachDocumentedCommandAndNoOtherIsAskedFor(t *testing.T) {
	server := redistest.Start(t)
	rules := documentedRules(t, server)
	eachDriver(t, func(t *testing.T, open opener) {
		setUser(t, server, append(rules, "~user:*", "+ping")...)
		users := openUsers(t, open(t, asApp(server.Addr)))
		require.Empty(t, findings(t, users))
		for _, rule := range rules {
			server.Must(t, "ACL", "SETUSER", "app", "-"+rule[1:])
			if isRedis6(t, server) && (rule == "+rpush" || rule == "+sadd") {
				assert.Empty(t, findings(t, users), "only a write could tell")
			} else {
				oneFinding(t, users, automap.ErrUnsupported, "add "+rule+" to")
			}
			server.Must(t, "ACL", "SETUSER", "app", rule)
		}
	})
	persistence, err := server.Info("persistence")
	require.NoError(t, err)
	assert.Equal(t, "0", persistence["rdb_changes_since_last_save"])
}

func TestCommandsThatDependOnTheDriversOptions(t *testing.T) {
	server := redistest.Start(t)
	setUser(t, server, "~*", "+@all", "-wait", "-multi", "-exec")
	eachDriver(t, func(t *testing.T, open opener) {
		a := asApp(server.Addr)
		a.scriptReads = true
		assert.Empty(t, findings(t, must.Open[Note](t, open(t, a))))
		a.wait = true
		oneFinding(t, must.Open[Note](t, open(t, a)), automap.ErrUnsupported, "add +wait to")
	})
}

func TestDeniedCommandsAreOneFindingForABackend(t *testing.T) {
	server := redistest.Start(t)
	setUser(t, server, "~*", "+@all", "-zadd", "-hdel")
	b := openGoRedis(t, asApp(server.Addr))
	all := findings(t, openUsers(t, b), must.Open[Note](t, b))
	require.Len(t, all, 1)
	assert.ErrorContains(t, all[0], "add +hdel +zadd to")
}

func TestKeyPatterns(t *testing.T) {
	server := redistest.Start(t)
	eachDriver(t, func(t *testing.T, open opener) {
		setUser(t, server, "+@all", "~app:user:*", "~app:note:{*")
		b := open(t, asApp(server.Addr))
		options := []automap.RepoOption{automap.WithPrefix("app:"), automap.WithHashTags()}
		users, notes := openUsers(t, b, options...), must.Open[Note](t, b, options...)
		assert.Empty(t, findings(t, users, notes), "a collection with no index needs no key for one")
		oneFinding(t, must.Open[Note](t, b, append(options, automap.WithLimit(5))...), automap.ErrUnsupported, "app:note::index:", "~app:note:*")
		oneFinding(t, must.Open[Note](t, b, automap.WithPrefix("[a]")), automap.ErrUnsupported, `~\[a\]note:*`)

		denied := map[string]string{
			"~other:*":                         "app:user:{1}",
			"~app:user:{*":                     "app:user::indexes",
			"~app:user:{* ~app:user::indexes":  "app:user::index:email",
			"~app:user:{*} ~app:user::*":       "app:user:{1}::meta",
			"~app:user:{*} ~app:user*::[im]*":  "app:user:{1}:log",
			"~app:user:{*}::* ~app:user:*[^}]": "app:user:{1}",
		}
		if !isRedis6(t, server) {
			denied["%R~app:user:*"] = "app:user:{1}"
		}
		for patterns, key := range denied {
			setUser(t, server, append(strings.Fields(patterns), "+@all", "~app:note:*")...)
			assert.Equal(t, key, oneFinding(t, users, automap.ErrUnsupported, "~app:user:*").Key, patterns)
			assert.Len(t, findings(t, users, notes), 1, patterns)
		}
	})
}

func TestObjectsUnderOtherHashTags(t *testing.T) {
	tags := map[string]automap.RepoOption{"none": {}, "whole": automap.WithHashTags(), "/": automap.WithHashTagsBefore("/"), "-": automap.WithHashTagsBefore("-")}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for stored, option := range tags {
			bed.Reset()
			must.Save(t, must.Open[Note](t, bed.Backend, option), &Note{ID: "acme/7-1"})
			must.Save(t, must.Open[Note](t, bed.Backend, automap.WithPrefix("note:"), automap.WithHashTags()), &Note{ID: "1"})
			for name, option := range tags {
				if err := automap.Check(t.Context(), must.Open[Note](t, bed.Backend, option)); name == stored {
					assert.NoError(t, err, name)
				} else {
					assert.ErrorContains(t, err, "stored with other hash tags", "%s, stored with %s", name, stored)
				}
			}
		}
	})
}
