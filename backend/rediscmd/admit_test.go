package rediscmd_test

import (
	"bufio"
	"context"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
)

// monitor returns the commands that scripts run on the server while work does, as MONITOR spells them.
func monitor(t *testing.T, server *redistest.Server, work func()) (commands []string) {
	link, err := net.Dial("tcp", server.Addr)
	require.NoError(t, err)
	defer func() { require.NoError(t, link.Close()) }()
	_, err = link.Write([]byte("MONITOR\r\n"))
	require.NoError(t, err)
	lines := bufio.NewScanner(link)
	require.True(t, lines.Scan())
	work()
	server.Must(t, "ECHO", "the end")
	for lines.Scan() && !strings.HasSuffix(lines.Text(), `"the end"`) {
		if _, command, ok := strings.Cut(lines.Text(), " lua] "); ok {
			commands = append(commands, command)
		}
	}
	require.NoError(t, lines.Err())
	return commands
}

// On Kvrocks, even SET with NX replaces a list.
func TestNoProbeOnAKeyThatHoldsData(t *testing.T) {
	server := redistest.Start(t)
	b := openGoRedis(t, at(server.Addr))
	write(t, b, op(backend.RPush, "data", "x"))
	commands := monitor(t, server, func() {
		write(t, b, op(backend.Persist, "data"), op(backend.RPush, "data", "y"), op(backend.SAdd, "e", "m"))
	})
	var changes []string
	for _, command := range commands {
		if strings.Contains(command, ` "data"`) && !strings.HasPrefix(command, `"TYPE"`) {
			changes = append(changes, command)
		}
	}
	require.Equal(t, []string{`"PERSIST" "data"`, `"RPUSH" "data" "y"`}, changes)
	require.ElementsMatch(t, []string{"data", "e"}, scan(t, b, ""))
}

// clusterUser makes a user with the permissions that the package's documentation lists.
func clusterUser(t *testing.T, cluster *redistest.Cluster, name string) {
	source, err := os.ReadFile("rediscmd.go")
	require.NoError(t, err)
	// The clients send the last three to connect.
	rules := []string{"on", ">secret", "~app:*", "+ping", "+command", "+cluster"}
	for _, line := range regexp.MustCompile(`(?m)^//(?:\t| On a cluster it also needs )(\+[a-z|]+(?: \+[a-z|]+)*)`).FindAllStringSubmatch(string(source), -1) {
		rules = append(rules, strings.Fields(line[1])...)
	}
	for _, node := range cluster.Nodes {
		for _, rule := range rules {
			if _, err := node.Do(t.Context(), "ACL", "SETUSER", name, rule); err != nil {
				require.Equal(t, "+pexpiretime", rule)
				node.Must(t, "ACL", "SETUSER", name, "+pttl")
			}
		}
	}
}

func TestACLUserOnASlotInMigration(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	clusterUser(t, cluster, "app")
	eachDriver(t, func(t *testing.T, open opener) {
		list := "app:{" + t.Name() + "}"
		set := list + ":set"
		b := open(t, access{addrs: cluster.Addrs(), user: "app"})
		// The first op needs no memory, so the script has to probe for it.
		grow := writes(op(backend.Persist, list), op(backend.RPush, list, "x"), op(backend.SAdd, set, "m"))
		growsUnlessFull := func(node *redistest.Server) {
			t.Helper()
			write(t, b, grow.Ops...)
			node.Must(t, "CONFIG", "SET", "maxmemory", "1")
			_, err := b.Write(t.Context(), grow)
			node.Must(t, "CONFIG", "SET", "maxmemory", "0")
			require.ErrorIs(t, err, backend.ErrNotApplied)
			require.ErrorContains(t, err, "maxmemory")
		}
		slot, err := cluster.Slot(list)
		require.NoError(t, err)
		growsUnlessFull(cluster.Owner(slot))

		migration, err := cluster.BeginMigration(slot)
		require.NoError(t, err)
		growsUnlessFull(migration.From)

		// From here on the old owner answers ASK.
		require.NoError(t, migration.MoveKeys(list, set))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		results, err := b.Read(ctx, reads(op(backend.LLen, list)))
		require.NoError(t, err)
		require.Equal(t, backend.ReadResult{Replies: []backend.Reply{{backend.Int(2)}}}, results[0])
		growsUnlessFull(migration.To)

		require.NoError(t, migration.Finish())
		require.Equal(t, []string{"3"}, read(t, b, op(backend.LLen, list)))
		require.ElementsMatch(t, []any{list, set}, migration.To.Must(t, "KEYS", list+"*"))
	})
}

// A user who may name only the plan's own keys cannot probe beside them, and can still write.
func TestACLUserWithExactKeys(t *testing.T) {
	server := redistest.Start(t)
	server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~l", "+@all")
	b := openGoRedis(t, access{addrs: []string{server.Addr}, user: "app"})
	write(t, b, push)
	write(t, b, op(backend.Persist, "l"), push)
	require.EqualValues(t, 2, server.Must(t, "LLEN", "l"))
}
