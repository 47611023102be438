package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type feed struct {
	automap.Root
	ID     string                 `json:"id"`
	Events automap.Stream[string] `json:"events"`
	Spare  automap.Stream[string] `json:"spare"`
}

func TestWhatOtherClientsAddToAStreamIsNotLostInSilence(t *testing.T) {
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		t.Setenv("REDIS_URL", "redis://"+bed.Addr)
		f := &feed{ID: "a"}
		f.Events.Add("\u009b")
		f.Events.Add(make([]string, 1200)...)
		must.Save(t, must.Open[feed](t, bed.Backend, automap.WithHashTags()), f)
		client := testbed.GoRedisClient(t, bed.Addrs...)
		play(t,
			step{"list", 0, `feed  objects: 1, flags: --hash-tags`, ``},
			step{"--hash-tags get feed a", 0, `{"id":"a","events":\[{"id":"\d+-\d+","value":"\\u009b"},.*\],"spare":\[\]}`, ``},
			step{"--hash-tags tree feed a", 0, `.*events  stream, length 1201, .*spare  empty.*`, ``},
			step{"--hash-tags export feed", 0, `.*"end","count":1}`, ``},
		)

		require.NoError(t, client.XGroupCreateMkStream(t.Context(), "feed:{a}:spare", "mailers", "0").Err())
		const groups = `automap: [^\n]*consumer groups[^\n]*: 1, such as "feed:{a}:spare"`
		play(t,
			step{"--hash-tags export feed", 0, `.*"end","count":1}`, groups},
			step{"--hash-tags check feed", 0, `objects: 1, problems: 0, remaining: 0`, ``},
		)

		require.NoError(t, client.Do(t.Context(), "XADD", "feed:{a}:events", "9000000000000-0", "trace", "x", "json", `"kept"`).Err())
		const extra = `entry 9000000000000-0 has fields beside "json"[^\n]*`
		play(t,
			step{"--hash-tags export feed", 4, `.*kept.*"end","count":1}`, `automap: [^\n]*left out: "feed:{a}:events": ` + extra + "\n" + groups + "\n" +
				`.*incomplete: 1 exported \(1 without their extra fields\), 0 left out`},
			step{"--hash-tags check feed --repair", 4, `extra-field feed:{a}:events: ` + extra + "\nobjects: 1, problems: 1, remaining: 1", ``},
		)
	}, testbed.GoRedis, testbed.GoRedisCluster)
}

func TestOnlyAStreamNeedsItsPermissions(t *testing.T) {
	server, _ := start(t)
	f := &feed{ID: "a"}
	f.Events.Add("x")
	must.Save(t, must.Open[feed](t, goredis.New(testbed.GoRedisClient(t, server.Addr))), f)
	for _, rules := range []string{"nostreams -@stream", "noinfo -xinfo", "reader -@stream +xrange +xlen +xinfo|stream"} {
		words := strings.Fields(rules)
		server.Must(t, append([]string{"ACL", "SETUSER", words[0], "on", ">pw", "~*", "+@all"}, words[1:]...)...)
	}
	as := func(user string) string { return "--url redis://" + user + ":pw@" + server.Addr }
	play(t,
		step{as("nostreams") + " export building", 0, `.*"end","count":1}`, ``},
		step{as("nostreams") + " check building", 0, `objects: 1, problems: 0, remaining: 0`, ``},
		step{as("noinfo") + " export feed", 1, `[^\n]*`, `automap: .+`},
		step{as("reader") + " export feed", 0, `.*"end","count":1}`, ``},
	)
}
