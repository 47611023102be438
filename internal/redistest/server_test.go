package redistest_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
)

func TestRestartKeepsPortAndDirectory(t *testing.T) {
	s := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	s.Must(t, "SET", "k", "v")
	s.Kill()
	_, err := s.Do(t.Context(), "PING")
	require.Error(t, err)
	require.NoError(t, s.Restart())
	assert.Equal(t, "v", s.Must(t, "GET", "k"))
	assert.Nil(t, s.Must(t, "GET", "missing"))
}

func TestBadConfigurationIsReportedWithTheLog(t *testing.T) {
	redistest.Require(t)
	_, err := redistest.Launch("--no-such-option", "1")
	assert.ErrorContains(t, err, "did not start")
}

func TestCommandCounts(t *testing.T) {
	s := redistest.Start(t)
	s.Must(t, "SET", "k", "v")
	require.NoError(t, s.ResetCounts())
	s.Must(t, "GET", "k")
	s.Must(t, "EVAL", "return redis.call('GET', KEYS[1])", "1", "k")
	counts, err := s.CommandCounts()
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"get": 2, "eval": 1}, counts)
}

func TestReplicaFollows(t *testing.T) {
	primary := redistest.Start(t)
	replica := redistest.StartReplica(t, primary)
	primary.Must(t, "SET", "k", "v")
	require.EqualValues(t, 1, primary.Must(t, "WAIT", "1", "10000"))
	assert.Equal(t, "v", replica.Must(t, "GET", "k"))
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", killed), func(t *testing.T) {
			t.Parallel()
			s := redistest.StartSentinels(t)
			old := s.Primary()
			old.Must(t, "SET", "n", "1")
			require.EqualValues(t, 1, old.Must(t, "WAIT", "1", "10000"))
			if killed {
				old.Kill()
			}
			require.NoError(t, s.Failover())
			assert.Same(t, old, s.Replica())

			client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: redistest.MasterName, SentinelAddrs: s.Addrs()})
			defer func() { assert.NoError(t, client.Close()) }()
			require.NoError(t, client.Incr(t.Context(), "n").Err())
			assert.Equal(t, "2", s.Primary().Must(t, "GET", "n"))
			_, err := old.Do(t.Context(), "SET", "n", "0")
			assert.Error(t, err)
		})
	}
}

func TestSlotMigration(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t)
	slot, err := c.Slot("{a}")
	require.NoError(t, err)
	c.Owner(slot).Must(t, "MSET", "{a}1", "x", "{a}2", "y")

	m, err := c.BeginMigration(slot)
	require.NoError(t, err)
	require.NoError(t, m.MoveKeys("{a}1"))
	_, err = m.From.Do(t.Context(), "GET", "{a}1")
	require.ErrorContains(t, err, "ASK")
	require.NoError(t, m.Finish())
	assert.Equal(t, []any{"x", "y"}, m.To.Must(t, "MGET", "{a}1", "{a}2"))

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs(), MaxRedirects: 20})
	defer func() { assert.NoError(t, client.Close()) }()
	moved := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 10 && err == nil; i++ {
			err = c.MoveSlot(slot)
		}
		moved <- err
	}()
	sent := 0
	for ; sent == 0 || len(moved) == 0; sent++ {
		require.NoError(t, client.Incr(t.Context(), "{a}n").Err())
	}
	require.NoError(t, <-moved)
	assert.Equal(t, fmt.Sprint(sent), c.Owner(slot).Must(t, "GET", "{a}n"))
}

const childEnv = "REDISTEST_CHILD"

// child runs the current test again in a process of its own.
func child(t *testing.T, env ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), childEnv+"=1"), env...)
	return cmd
}

func TestServerDiesWithItsParent(t *testing.T) {
	if os.Getenv(childEnv) != "" {
		fmt.Println("addr", redistest.Start(t).Addr)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	redistest.Require(t)
	tmp := t.TempDir()
	cmd := child(t, "TMPDIR="+tmp)
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	addr, found := "", false
	for lines := bufio.NewScanner(out); !found && lines.Scan(); {
		addr, found = strings.CutPrefix(lines.Text(), "addr ")
	}
	require.True(t, found)
	conn := dial(t, addr)
	conn.send("PING")
	require.Equal(t, "+PONG", conn.line())

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Equal(t, closed, conn.line())
	assert.Eventually(t, func() bool {
		left, err := os.ReadDir(tmp)
		return err == nil && len(left) == 0
	}, 10*time.Second, 5*time.Millisecond, "the server's directory is removed")
}

// recorder notes how Require ends a test.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.failure = fmt.Sprintf(format, args...)
	r.SkipNow()
}

func TestAMissingServerFailsIfRequired(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv(redistest.RequireEnv, "1")
	var r recorder
	t.Run("required", func(t *testing.T) {
		r.TB = t
		redistest.Start(&r)
	})
	assert.Contains(t, r.failure, redistest.RequireEnv)
	_, err := redistest.Launch()
	assert.ErrorIs(t, err, redistest.ErrNoServer)
}
