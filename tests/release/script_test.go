package release_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

// created is the answer to "show a" after "create a Ann@x".
const created = `{"id":"a","email":"Ann@x","code":"code-a","town":"York","floors":-1,"area":0.5,"open":true,` +
	`"built":"2001-02-03T04:05:06.000000007Z","styles":["old","red"],"owner":"ann","edits":0,` +
	`"flats":[{"id":"1:a","beds":1,"note":"\u003cé\u003e","rooms":["hall","bath"],"mail":["hi"]},` +
	`{"id":"2","beds":2,"note":"","rooms":["loft"],"mail":["bye"]}],"visitors":[{"id":"v2"},{"id":"v1"}],` +
	`"log":["built"],"visits":7,"photo":"AP8=","labels":["x"],"scores":[{"member":"p","score":0.1}],` +
	`"keys":{"door":{"id":"v1"}},"ownerName":"Ann"}`

// changed is the answer after each kind of write.
const changed = `{"id":"a","email":"Ann@x","code":"code-a","town":"Hull","floors":3,"area":0.5,"open":true,` +
	`"built":"2001-02-03T04:05:06.000000007Z","styles":["red","tall"],"owner":"ann","edits":1,` +
	`"flats":[{"id":"0","beds":0,"note":"painted","rooms":[],"mail":["new","live"]},` +
	`{"id":"1:a","beds":11,"note":"\u003cé\u003e","rooms":["hall","bath","den"],"mail":["hi"]}],"visitors":[{"id":"v1"},{"id":"v0"}],` +
	`"log":["built","moved"],"visits":12,"photo":"cG5n","labels":["x","y"],"scores":[{"member":"q","score":-2},{"member":"p","score":0.1}],` +
	`"keys":{"door":{"id":"v1"},"gate":{"id":"v0"}},"ownerName":"Ann"}`

// role says which of two peers makes a call.
type role int

const (
	creator role = iota
	other
)

// step is a call, and its answer.
type step struct {
	by         role
	call, want string
	// singleServer marks a call that a cluster refuses.
	singleServer bool
	// check names a collection for the commands to check afterwards.
	check string
}

var script = []step{
	{by: creator, call: "create a Ann@x", want: "ok", check: "estate"},
	{by: other, call: "show a", want: created},
	{by: other, call: "create a new@x", want: "ErrExists"},
	{by: other, call: "create b ANN@X", want: "ErrDuplicate"},
	{by: other, call: "create b bob@x", want: "ok"},

	{by: other, call: "renew a 5h", want: "ok"},
	{by: creator, call: "lifetime a", want: "5h"},
	{by: other, call: "update a Hull", want: "ok"},
	{by: other, call: "update-narrow a", want: "ok"},
	{by: other, call: "update-flat a 0", want: "ok"},
	{by: other, call: "write-live a", want: "ok", check: "estate"},
	{by: creator, call: "show a", want: changed},
	{by: creator, call: "renew a 9h", want: "ok"},
	{by: other, call: "lifetime a", want: "9h"},
	{by: other, call: "assign-live a", want: "ok"},
	{by: creator, call: "totals a", want: "edits 1, visits 24, log"},
	{by: other, call: "renew a 0", want: "ok", check: "estate"},
	{by: creator, call: "lifetime a", want: "for ever"},

	{by: other, call: "find email aNN@x", want: "1 [a]"},
	{by: other, call: "find code code-a", want: "1 [a]"},
	{by: creator, call: "find town Hull", want: "1 [a]"},
	{by: creator, call: "find town York", want: "1 [b]"},
	{by: creator, call: "find styles red", want: "2 [a b]"},
	{by: creator, call: "find owner ann", want: "2 [a b]"},
	{by: creator, call: "find floors", want: "2 [a b]"},
	{by: creator, call: "find area", want: "2 [a b]"},
	{by: creator, call: "find open", want: "2 [a b]"},
	{by: creator, call: "find built", want: "2 [a b]"},
	{by: other, call: "reindex", want: "ok"},
	{by: other, call: "replace a Ann@x", want: "ok"},
	{by: creator, call: "show a", want: created},
	{by: other, call: "swap a b", want: "ok", singleServer: true, check: "estate"},
	{by: creator, call: "find code code-a", want: "1 [b]", singleServer: true},

	{by: other, call: "delete a", want: "ok", check: "estate"},
	{by: creator, call: "show a", want: "ErrNotFound"},
	{by: creator, call: "create c ann@x", want: "ok"},
	{by: creator, call: "delete-town York", want: "2"},
	{by: other, call: "find styles red", want: "0 []"},

	{by: creator, call: "touch-session s home", want: "ok"},
	{by: other, call: "touch-session s cart", want: "ok", check: "session"},
	{by: creator, call: "show-session s", want: "[home cart] 2h"},
	{by: other, call: "end-session s", want: "ok"},
	{by: creator, call: "show-session s", want: "ErrNotFound"},

	{by: creator, call: "add-event e3", want: "ok"},
	{by: other, call: "add-event e2", want: "ok"},
	{by: other, call: "add-event e1", want: "ok"},
	{by: creator, call: "events", want: "[e1 e2]"},
	{by: creator, call: "add-event e0", want: "ok", check: "event"},
	{by: other, call: "events", want: "[e0 e1]"},
}

// play runs the script on an empty store, and gives stored what is there after each step.
func (both builds) play(t *testing.T, bed *testbed.Bed, creating, second build, stored func(step int, dump backend.Dump)) {
	peers := map[role]*peer{creator: creating.start(t, bed), other: second.start(t, bed)}
	for i, s := range script {
		if s.singleServer && bed.Sharded {
			continue
		}
		peers[s.by].expect(s.call, s.want)
		if s.check != "" {
			both.check(t, bed, s.check)
		}
		stored(i, masked(bed.Dump()))
	}
}

// Whichever build makes each call, the answers are right, and the store holds what it holds under the release alone.
func TestTheBuildsShareObjects(t *testing.T) {
	both := bothBuilds(t)
	onEachServer(t, func(t *testing.T, bed *testbed.Bed) {
		want := map[int]backend.Dump{}
		both.play(t, bed, both.release, both.release, func(step int, dump backend.Dump) { want[step] = dump })
		for key := range want[len(script)-1] {
			require.False(t, strings.HasPrefix(key, "session:") || strings.HasPrefix(key, "estate:") && key != "estate::indexes", "%s is left", key)
		}
		compare := func(t *testing.T, first, second build) {
			both.play(t, bed, first, second, func(step int, dump backend.Dump) {
				require.Equal(t, want[step], dump, "after step %d, %q", step, script[step].call)
			})
		}
		both.eachOrder(t, bed, compare)
		bed.Reset()
		t.Run("current alone", func(t *testing.T) { compare(t, both.current, both.current) })
	})
}
