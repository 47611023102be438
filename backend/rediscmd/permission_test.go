package rediscmd_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed/must"
)

func TestInspectAsksAboutAnOptionalKindOnlyIfItIsListed(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-@stream", "-zremrangebyscore", "-publish")
		b := open(t, access{addrs: []string{server.Addr}, user: "app"})
		denied := func(kinds ...backend.Kind) []string {
			return must.Get(b.Info().Inspector.Inspect(t.Context(), backend.InspectRequest{Keys: []string{"k"}, Kinds: kinds}))(t).DeniedCommands
		}
		require.Empty(t, denied())
		for kind, commands := range map[backend.Kind][]string{
			backend.XRange: {"xrange"}, backend.XRevRange: {"xrevrange"}, backend.XLen: {"xlen"}, backend.XLastID: {"xinfo|stream", "xlen"},
			backend.XAdd: {"xadd"}, backend.XPut: {"xadd"}, backend.XDel: {"xdel"}, backend.XTrim: {"xlen", "xrange", "xtrim"},
			backend.XCap: {"xlen", "xrange", "xtrim"}, backend.ZRemRangeByScore: {"zremrangebyscore"},
		} {
			require.Equal(t, commands, denied(kind), kind)
		}

		for _, command := range denied(b.Info().Kinds...) {
			server.Must(t, "ACL", "SETUSER", "app", "+"+command)
		}
		require.Empty(t, denied(b.Info().Kinds...))
		require.Empty(t, scan(t, b, ""), "Inspect leaves no key")
		tour(t, b)
	})
}

func TestInspectFindsDeniedChannels(t *testing.T) {
	req := backend.InspectRequest{Keys: []string{"k"}, Channels: []string{"z", "app:1", "a"}}
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "resetchannels", "&app:*", "+@all")
		inspector := open(t, access{addrs: []string{server.Addr}, user: "app"}).Info().Inspector
		require.Equal(t, []string{"z", "a"}, must.Get(inspector.Inspect(t.Context(), req))(t).DeniedChannels)

		commands := []string{"publish", "subscribe", "unsubscribe"}
		if _, err := server.Do(t.Context(), "PEXPIRETIME", "k"); err != nil {
			// Redis 6.2 can be asked only about publishing.
			commands = commands[:1]
		}
		for _, command := range commands {
			server.Must(t, "ACL", "SETUSER", "app", "+@all", "-"+command)
			setup := must.Get(inspector.Inspect(t.Context(), req))(t)
			require.Equal(t, req.Channels, setup.DeniedChannels, "without %s", command)
			require.Empty(t, setup.DeniedCommands, "without %s", command)
		}
	})
}

func TestDeniedPublishFailsNoWrite(t *testing.T) {
	plan := writes(push, op(backend.Publish, "l", "hint"), push)
	eachDriver(t, func(t *testing.T, open opener) {
		for _, rule := range []string{"-publish", "resetchannels"} {
			server := redistest.Start(t)
			server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "allchannels", "+@all", rule)
			b := open(t, access{addrs: []string{server.Addr}, user: "app"})
			must.Get(b.Write(t.Context(), plan))(t)
			must.Get(b.Write(t.Context(), viaGeneralCase(plan)))(t)
			require.EqualValues(t, 4, server.Must(t, "LLEN", "l"), rule)
		}
	})
}
