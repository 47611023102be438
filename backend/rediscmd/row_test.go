package rediscmd

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/keyspace"
)

// validOp returns an op of the kind with n arguments that Validate accepts where the effect belongs, if there is one.
func validOp(kind backend.Kind, e effect, n int) (backend.Op, bool) {
	// Each argument is a number, except that a range by bytes begins with two bounds, an op on a
	// manifest with the end of its key, and an op on a stream with ids.
	for _, start := range [][]string{nil, {"-", "+"}, {"k"}, {"1-1", "1-1"}, slices.Repeat([]string{"1-1"}, n)} {
		op := backend.Op{Kind: kind, Key: "k", Args: slices.Repeat([]string{"1"}, n)}
		copy(op.Args, start)
		ops := []backend.Op{op}
		var valid bool
		isGuard := backend.WritePlan{Guards: ops}.Validate() == nil
		switch e {
		case guards:
			valid = isGuard
		case reads:
			valid = !isGuard && backend.ReadPlan{Ops: ops}.Validate() == nil
		default:
			guard := backend.Op{Kind: backend.Between, Key: "k", Args: []string{"0", "0"}} // for IncrGuarded
			valid = backend.WritePlan{Guards: []backend.Op{guard}, Ops: ops}.Validate() == nil
		}
		if valid {
			return op, true
		}
	}
	return backend.Op{}, false
}

func TestEveryKindHasACompleteRow(t *testing.T) {
	// The tests of package conformance hold keyspace, through the memory backend, to every Kind in the source.
	require.ElementsMatch(t, keyspace.Kinds(), slices.Collect(maps.Keys(rows)))
	named := map[string]*row{}
	for kind, r := range rows {
		t.Run(string(kind), func(t *testing.T) {
			require.NotEmpty(t, r.name)
			require.NotEmpty(t, r.effect)
			require.True(t, r.statesReply(), "the row needs a form of reply that suits its effect")
			if other := named[r.name]; other != nil {
				assert.Equal(t, other.probes, r.probes, "the scripts find the probes by name")
				assert.Equal(t, other.probeCreates, r.probeCreates, "the scripts find the probes by name")
			}
			named[r.name] = r
			checkName(t, r)
			checkProbes(t, r)
			checkArguments(t, kind, r)
		})
	}
}

func checkName(t *testing.T, r *row) {
	if r.isCommand() {
		assert.Equal(t, strings.ToUpper(r.name), r.name, "a command is in upper case")
		return
	}
	if r.effect == inherits || r.effect == publishes {
		// The script goes by these effects, and not by the name.
		return
	}
	file := "lua/write.lua"
	switch r.effect {
	case reads:
		file = "lua/read.lua"
	case guards:
		file = "lua/guard.lua"
	}
	source, err := luaFiles.ReadFile(file)
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(source), "name == '"+r.name+"'"), "the routine needs a branch in %s", file)
}

func checkProbes(t *testing.T, r *row) {
	if r.effect == reads && r.optional && !r.isCommand() {
		assert.NotEmpty(t, r.probes, "without a probe, Inspect would not ask about the routine's commands")
		return
	}
	if !r.effect.changesData() {
		assert.Empty(t, r.probes)
		return
	}
	require.NotEmpty(t, r.probes, "without a probe, an ACL could stop a plan halfway")
	if r.isCommand() {
		assert.Equal(t, r.name, strings.Fields(r.probes[0])[0])
	}
}

func checkArguments(t *testing.T, kind backend.Kind, r *row) {
	if r.args != nil {
		require.True(t, slices.Contains(r.args, nextArg) || slices.Contains(r.args, nextScore), "a layout needs a placeholder")
	}
	accepted := false
	for n := range 10 {
		if op, ok := validOp(kind, r.effect, n); ok {
			accepted = true
			assert.NotPanics(t, func() { r.appendArgs(nil, op.Args) }, "the layout must suit %d arguments", n)
		}
	}
	assert.True(t, accepted, "the effect must agree with the role in the Kind's signature")

	if r.isCommand() {
		_, even := validOp(kind, r.effect, 2*chunk)
		_, odd := validOp(kind, r.effect, 2*chunk+1)
		chunked := r.reply == joinedChunks || r.reply == sumOfChunks || r.reply == lastOfChunks
		if r.effect == shrinks {
			assert.Equal(t, sumOfChunks, r.reply, "Enlist learns from that sum whether the key is left")
		} else {
			assert.Equal(t, even || odd, chunked, "a command is run in chunks if and only if it takes any number of arguments")
		}
	}
}

func TestScriptsHaveNoGapLeft(t *testing.T) {
	assert.NotContains(t, readScript().source+writeScript().source, "GENERATED")
}

// unusedConn fails the test if it is asked to send anything.
type unusedConn struct {
	Conn
	t *testing.T
}

func (unusedConn) Info() ConnInfo { return ConnInfo{} }

func (c unusedConn) Pipeline(_ context.Context, cmds []Command) []Result {
	c.t.Fatalf("sent %v", cmds)
	return nil
}

func (c unusedConn) Once(ctx context.Context, cmds []Command) []Result { return c.Pipeline(ctx, cmds) }

func TestARowWithoutAReplySendsNothing(t *testing.T) {
	// The scripts are put together once, and other tests need them to come from the real rows.
	readScript()
	writeScript()
	original := rows
	t.Cleanup(func() { rows = original })
	rows = maps.Clone(original)
	rows[backend.Get] = &row{name: "GET", effect: reads}
	rows[backend.SAdd] = &row{name: "SADD", effect: creates}
	rows[backend.SRem] = &row{name: "SREM", effect: shrinks, reply: array}
	delete(rows, backend.RPush)
	b := New(unusedConn{t: t}, Config{})

	for _, kind := range []backend.Kind{backend.SAdd, backend.SRem, backend.RPush} {
		ops := []backend.Op{{Kind: backend.Unlink, Key: "k"}, {Kind: kind, Key: "k", Args: []string{"v"}}}
		_, err := b.Write(t.Context(), backend.WritePlan{Ops: ops})
		require.ErrorIs(t, err, backend.ErrUnsupported, kind)
		require.ErrorIs(t, err, backend.ErrNotApplied, kind)
	}
	results, err := b.Read(t.Context(), backend.ReadPlan{Ops: []backend.Op{{Kind: backend.Get, Key: "k"}}})
	require.NoError(t, err)
	require.ErrorIs(t, results[0].Err, backend.ErrUnsupported)
}
