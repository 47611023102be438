package watch_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// eachUser runs a test with each driver, as a user whose ACL rules are all rights followed by those given to allow.
func eachUser(t *testing.T, test func(t *testing.T, b backend.Backend, allow func(rules ...string))) {
	for name, dial := range map[string]func(t *testing.T, addr string) backend.Backend{
		"goredis": func(t *testing.T, addr string) backend.Backend {
			client := redis.NewClient(&redis.Options{Addr: addr, Username: "app", Password: "secret"})
			t.Cleanup(func() { _ = client.Close() })
			return goredis.New(client)
		},
		"rueidis": func(t *testing.T, addr string) backend.Backend {
			client := must.Get(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, Username: "app", Password: "secret"}))(t)
			t.Cleanup(client.Close)
			return rueidisdriver.New(client)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t)
			allow := func(rules ...string) {
				server.Must(t, append([]string{"ACL", "SETUSER", "app", "on", ">secret", "~*", "allchannels", "+@all"}, rules...)...)
			}
			allow()
			test(t, dial(t, server.Addr), allow)
		})
	}
}

func TestDeniedPublishingFailsNoWriteAndCheckReportsIt(t *testing.T) {
	eachUser(t, func(t *testing.T, b backend.Backend, allow func(...string)) {
		ctx := t.Context()
		repo, created := newBoard(t, b, automap.WithNotifications(), automap.WithPollInterval(time.Millisecond))
		a, n := attend(t, repo), 0
		for _, rules := range [][]string{{"resetchannels"}, {"resetchannels", "&other:*"}, {"-publish"}} {
			allow(rules...)
			n++
			step(t, repo, n)
			a.catchUp(n)
			must.Get(created.Recent.Append(ctx, 1))(t)
			require.NoError(t, automap.Commit(ctx, created.Recent.Appending(2), created.Views.Incrementing(1)))
			set(t, repo, "brief", 1)
			require.NoError(t, repo.Delete(ctx, "brief"))

			err := automap.Check(ctx, repo)
			require.ErrorIs(t, err, automap.ErrUnsupported, rules)
			require.ErrorContains(t, err, "add +publish +subscribe +unsubscribe &board:* to its rules")
			require.NoError(t, automap.Check(ctx, must.Open[board](t, b)), "without the option, no channel is needed")
		}
		require.EqualValues(t, n, must.Get(created.Views.Get(ctx))(t))

		allow("resetchannels", "&board:*", "-ping")
		require.NoError(t, automap.Check(ctx, repo))
		loud := must.Open[board](t, b, notified...)
		a = attend(t, loud)
		a.catchUp(n)
		step(t, loud, n+1)
		a.catchUp(n + 1)
	})
}

func TestCheckAsksForStreamCommandsOnlyWhereThereIsAStream(t *testing.T) {
	eachUser(t, func(t *testing.T, b backend.Backend, allow func(...string)) {
		allow("-@stream", "-zremrangebyscore")
		require.NoError(t, automap.Check(t.Context(), must.Open[plain](t, b)))
		require.ErrorContains(t, automap.Check(t.Context(), must.Open[board](t, b)), "add +xadd +xdel +xlen +xrange +xrevrange +xtrim to its rules")
	})
}

func TestMissingPermissionEndsAWatch(t *testing.T) {
	eachUser(t, func(t *testing.T, b backend.Backend, allow func(...string)) {
		repo, created := newBoard(t, b, polling...)
		must.Get(created.Log.Append(t.Context(), 1))(t)
		f, w := follow(t, &created.Log, ""), watch(t, repo, "b")
		f.next()
		w.next()
		allow("-xrange")
		f.endsWith(automap.ErrUnsupported)
		require.Error(t, testbed.ErrOf(created.Recent.Append(t.Context(), 1, 2, 3, 4)), "a trim could not be recorded")
		require.Zero(t, must.Get(created.Recent.Len(t.Context()))(t))
		allow("resetkeys", "~other:*")
		w.endsWith(automap.ErrUnsupported)
	})
}
