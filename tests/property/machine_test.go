package property_test

import (
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestDriversAgree(t *testing.T) {
	beds := testbed.All(t)
	run(t, testbed.Scale(2, 10), setup{bed: beds[0]}, setup{bed: beds[1]}, setup{bed: beds[2]})
}

func TestCachesChangeNothing(t *testing.T) {
	beds := testbed.All(t)
	beds[2].Backend = rueidis.New(testbed.RueidisClient(t, beds[2].Addr), rueidis.WithClientSideCache(time.Hour))
	run(t, testbed.Scale(2, 5), setup{bed: beds[0]}, setup{bed: beds[1], cached: true}, setup{bed: beds[2], cached: true, alone: true})
}

// Without a server a step is cheap, so this one goes further.
func TestMemoryWithACache(t *testing.T) {
	run(t, testbed.Scale(5, 20), setup{bed: testbed.Memory.New(t), cached: true})
}

type setup struct {
	bed    *testbed.Bed
	cached bool
	// alone leaves out the second repository, whose writes a client-side cache learns of only after a moment.
	alone bool
}

// lane is one store. All lanes get the same operations.
type lane struct {
	*testbed.Bed
	// repos are as two processes. Steps use either, and checks use the first.
	repos  [2]*automap.Repository[Estate]
	copies [slots]*Estate
	// revs and lastRevs hold each estate's rev, and the one that it had before.
	revs, lastRevs map[string]string
	tokens         tokenNames
}

// slots is the number of copies that the caller holds from step to step.
const slots = 3

// held is the model of one of those copies. version is 0 until it is first stored.
type held struct {
	*node
	version int
	process int
}

type machine struct {
	lanes  []*lane
	stored map[string]*node
	// versions stands for the revs. No number is used twice.
	versions map[string]int
	clock    int
	copies   [slots]held
	// written holds the estates that this step wrote to, or tried to. The check loads all of those.
	written map[string]bool
}

// run checks that many sequences, unless -rapid.checks asks for another number. -rapid.seed repeats a run.
func run(t *testing.T, checks int, setups ...setup) {
	if testing.Short() {
		// rapid then runs a fifth of the checks, which would leave none at the small scale.
		checks *= 5
	}
	setFlagDefault(t, "rapid.checks", strconv.Itoa(checks))
	setFlagDefault(t, "rapid.steps", "40")
	setFlagDefault(t, "rapid.nofailfile", "true")
	t.Log("-rapid.seed", setFlagDefault(t, "rapid.seed", strconv.FormatUint(rand.Uint64(), 10)))
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{stored: map[string]*node{}, versions: map[string]int{}, written: map[string]bool{}}
		for _, s := range setups {
			m.lanes = append(m.lanes, newLane(t, s))
		}
		m.upsert(t)
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "hold": m.hold, "edit": m.edit, "save": m.save, "edit and save": m.editAndSave,
			"replace": m.replace, "commit": m.commit, "update": m.update, "upsert": m.upsert, "remove": m.delete,
			"update item": m.updateItem, "write at once": m.writeAtOnce, "read item": m.readItem, "query": m.query,
		})
	})
}

// setFlagDefault sets a flag for one test, unless the command line did, and returns its value.
func setFlagDefault(t *testing.T, name, value string) string {
	f := flag.Lookup(name)
	if f.Value.String() == f.DefValue {
		require.NoError(t, f.Value.Set(value))
		t.Cleanup(func() { require.NoError(t, f.Value.Set(f.DefValue)) })
	}
	return f.Value.String()
}

func newLane(t *rapid.T, s setup) *lane {
	s.bed.Reset()
	l := &lane{Bed: s.bed, revs: map[string]string{}, lastRevs: map[string]string{}, tokens: tokenNames{}}
	var options []automap.RepoOption
	if s.cached {
		options = append(options, automap.WithCache(automap.CacheConfig{}))
	}
	for i := range l.repos {
		var err error
		l.repos[i], err = automap.NewRepository[Estate](s.bed.Backend, options...)
		require.NoError(t, err)
	}
	if s.alone {
		l.repos[1] = l.repos[0]
	}
	return l
}

// expect runs an operation in each lane. It must fail with one of the errors, or succeed if there are none.
func (m *machine) expect(t *rapid.T, want []error, operation func(*lane) error) (succeeded bool) {
	t.Helper()
	for _, l := range m.lanes {
		err := operation(l)
		if len(want) == 0 {
			require.NoError(t, err, l.Name)
		} else if !slices.ContainsFunc(want, func(class error) bool { return errors.Is(err, class) }) {
			t.Fatalf("%s: the error is %v, and should be one of %v", l.Name, err, want)
		}
	}
	return len(want) == 0
}

// record takes a write of an estate into the model. A write that changes what is stored must change the rev.
// One that does not may, since an assignment is not compared with what it replaces.
func (m *machine) record(t *rapid.T, id string, after *node) {
	before := m.stored[id]
	m.stored[id] = after
	if after == nil {
		delete(m.stored, id)
		delete(m.versions, id)
	}
	moved := false
	for _, l := range m.lanes {
		var rev string
		if after != nil {
			read := backend.Op{Kind: backend.HMGet, Key: "estate:" + escape(id) + "::meta", Args: []string{"rev"}}
			results, err := l.Backend.Read(t.Context(), backend.ReadPlan{Ops: []backend.Op{read}})
			require.NoError(t, err)
			require.NoError(t, results[0].Err)
			rev = results[0].Replies[0][0].Text
		}
		moved = rev != l.revs[id]
		if moved {
			l.lastRevs[id], l.revs[id] = l.revs[id], rev
		} else if after != nil {
			require.NotNil(t, before, "%s: the estate was not stored", l.Name)
			require.Equal(t, before.shown(), after.shown(), "%s: the rev has not changed", l.Name)
		}
	}
	if moved && after != nil {
		m.clock++
		m.versions[id] = m.clock
	}
}

// check holds after each step.
func (m *machine) check(t *rapid.T) {
	first := m.lanes[0]
	want := first.tokens.normalize(first.Dump())
	m.checkKeys(t, want)
	for _, l := range m.lanes[1:] {
		require.Equal(t, want, l.tokens.normalize(l.Dump()), "%s stores other bytes than %s", l.Name, first.Name)
	}
	for _, id := range estateIDs {
		m.checkFetch(t, id, nil)
		if stored := m.stored[id]; stored != nil && m.written[id] {
			m.checkFetch(t, id, stored.lazyPaths())
		}
	}
	clear(m.written)
}

func (m *machine) checkFetch(t *rapid.T, id string, with []string) {
	stored := m.stored[id]
	shows := showing(t, stored.fetched(with))
	m.expect(t, missing(stored), func(l *lane) error {
		e, err := l.repos[0].Fetch(t.Context(), id, automap.With(with...))
		if err == nil {
			shows(l, e)
			require.Equal(t, l.revs[id], e.Rev(), l.Name)
		}
		return err
	})
}

func missing(n *node) []error {
	if n == nil {
		return []error{automap.ErrNotFound}
	}
	return nil
}

// showing returns a check that a real struct is as the node is now.
func showing(t *rapid.T, n *node) func(*lane, any) {
	var want []byte
	if n != nil {
		want, _ = json.Marshal(n.shown())
	}
	var passed string
	return func(l *lane, real any) {
		t.Helper()
		got, err := json.Marshal(real)
		require.NoError(t, err)
		if string(got) != passed {
			require.JSONEq(t, string(want), string(got), l.Name)
			passed = string(got)
		}
	}
}

// checkKeys shows that no key and no index entry is missing or orphaned.
func (m *machine) checkKeys(t *rapid.T, all backend.Dump) {
	var want []string
	entries := map[string]int{}
	for _, n := range m.stored {
		want = append(want, n.keys()...)
		for field, values := range indexes {
			entries[field] += len(values(n))
		}
	}
	for field := range indexes {
		require.Len(t, all["estate::index:"+field].ZSet, entries[field], "the index of %s", field)
	}
	got := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return strings.HasPrefix(key, "estate::index") })
	slices.Sort(want)
	require.Equal(t, strings.Join(want, "\n"), strings.Join(got, "\n"))
}
