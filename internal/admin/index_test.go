package admin_test

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// level is an integer whose JSON is a word.
type level int

func (l level) MarshalText() ([]byte, error) { return []byte("L" + strings.Repeat("x", int(l))), nil }

func (l *level) UnmarshalText(text []byte) error {
	*l = level(len(text) - 1)
	return nil
}

// member has a unique field of each class, and of each way to spell a zero or no value.
type member struct {
	automap.Root
	ID      string              `json:"id"`
	Email   string              `json:"email" automap:"unique,fold"`
	Nick    string              `json:"nick,omitempty" automap:"unique"`
	Number  int                 `json:"number" automap:"unique"`
	Quoted  int64               `json:"quoted,string" automap:"unique"`
	Ratio   float64             `json:"ratio" automap:"unique"`
	Chief   bool                `json:"chief" automap:"unique"`
	Since   time.Time           `json:"since" automap:"unique"`
	Token   uuid.UUID           `json:"token" automap:"unique"`
	Balance *big.Int            `json:"balance" automap:"unique"`
	Level   level               `json:"level" automap:"unique"`
	Aliases []*string           `json:"aliases" automap:"unique"`
	Sponsor automap.Ref[member] `json:"sponsor" automap:"unique"`
	Town    string              `json:"town" automap:"index"`
}

// club is a collection of members, as the library and the command see it.
type club struct {
	site
	members *automap.Repository[member]
}

func newClub(t *testing.T, b backend.Backend, members ...*member) club {
	repo := must.Open[member](t, b, automap.WithName("estate"), automap.WithHashTags(), automap.WithLimit(1000))
	require.NoError(t, automap.Link(repo, repo))
	must.Save(t, repo, members...)
	return club{newSite(t, b, "", true), repo}
}

func (c club) setEmail(id, email string) error {
	_, err := c.members.Update(c.t.Context(), id, func(m *member) error {
		m.Email = email
		return nil
	})
	return err
}

func TestHealthyIndexesGiveNoFinding(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newClub(t, bed.Backend,
			&member{ID: "zero"}, &member{ID: "zero too", Aliases: []*string{nil}}, &member{ID: "empty", Aliases: []*string{}},
			&member{ID: "ann", Email: "ann@x", Nick: "A", Number: 1 << 60, Level: 1, Town: "York", Aliases: []*string{new("x"), new("x")}},
			&member{ID: "bob", Email: "A", Nick: "a", Number: 1<<60 + 1, Level: 2, Town: "York", Sponsor: automap.RefTo[member]("ann")})
		require.Empty(t, c.check(false))
	})
}

func TestCheckFindsLostEntries(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newClub(t, bed.Backend, &member{ID: "a", Email: "a@x", Town: "York"}, &member{ID: "b", Email: "b@x", Town: "Hull"})
		towns := bed.Dump()["estate::index:town"]
		maps.DeleteFunc(towns.ZSet, func(member string, _ float64) bool { return strings.HasPrefix(member, "Hull") })
		for _, damage := range []struct {
			load backend.Dump
			want string
		}{
			{backend.Dump{"estate::index:town": towns}, "missing-index-entry estate:{b}"},
			{backend.Dump{"estate::index:email": removed}, "missing-index estate::index:email"},
			{backend.Dump{"estate::index:,age": removed}, "missing-index estate::index:,age"},
			{backend.Dump{"estate:{c}": testbed.Text(`{"id":"c","town":"Bath"}`)}, "missing-index-entry estate:{c}"},
		} {
			bed.Load(damage.load)
			before := bed.Dump()
			require.Equal(t, []string{damage.want}, c.check(true))
			require.Equal(t, before, bed.Dump(), "a repair leaves this to Reindex")
			require.NoError(t, c.members.Reindex(t.Context()))
			require.Empty(t, c.check(false))
		}
	})
}

func TestCheckFindsAValueHeldTwice(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	pairs := map[string][2]member{
		"email":   {{Email: "Ann@x"}, {Email: "ann@X"}},
		"nick":    {{Nick: "10"}, {Nick: "10"}},
		"number":  {{Number: -1}, {Number: -1}},
		"quoted":  {{Quoted: 7}, {Quoted: 7}},
		"ratio":   {{Ratio: 0.5}, {Ratio: 0.5}},
		"chief":   {{Chief: true}, {Chief: true}},
		"since":   {{Since: noon}, {Since: noon.In(time.FixedZone("", 3600))}},
		"token":   {{Token: uuid.UUID{15: 1}}, {Token: uuid.UUID{15: 1}}},
		"balance": {{Balance: big.NewInt(5)}, {Balance: big.NewInt(5)}},
		"level":   {{Level: 3}, {Level: 3}},
		"aliases": {{Aliases: []*string{new("p"), new("q")}}, {Aliases: []*string{new("q")}}},
		"sponsor": {{Sponsor: automap.RefTo[member]("z")}, {Sponsor: automap.RefTo[member]("z")}},
	}
	each(t, func(t *testing.T, bed *testbed.Bed) {
		for index, pair := range pairs {
			bed.Reset()
			pair[0].ID, pair[1].ID = "a", "b"
			c := newClub(t, bed.Backend, &pair[0])
			// Without its key, the index lets the second holder in.
			bed.Load(backend.Dump{"estate::index:" + index: removed})
			require.NoError(t, c.members.Save(t.Context(), &pair[1]))
			require.ElementsMatch(t, []string{"missing-index-entry estate:{a}", "duplicate-value estate:{b}"}, c.check(true), index)
		}
	})
}

func TestCheckNamesEachHolderThatAWriterWithoutTheTagLetIn(t *testing.T) {
	type untagged struct {
		automap.Root
		ID    string `json:"id"`
		Email string `json:"email"`
	}
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newClub(t, bed.Backend, &member{ID: "a", Email: "ann@x"}, &member{ID: "b", Email: "bob@x"})
		repo := must.Open[untagged](t, bed.Backend, automap.WithName("estate"), automap.WithHashTags())
		for _, id := range []string{"b", "c"} {
			_, err := repo.Upsert(t.Context(), id, func(u *untagged) error {
				u.Email = "ANN@x"
				return nil
			})
			require.NoError(t, err)
		}
		require.ElementsMatch(t, []string{"duplicate-value estate:{b}", "duplicate-value estate:{c}", "missing-index-entry estate:{c}"}, c.check(false))
	})
}

// indexed stores two objects with an index on "v" by hand. Each has a JSON value, and entries with the given values.
// An empty signature leaves the index out of the registry.
func indexed(t *testing.T, signature string, a, b []string) site {
	bed := testbed.Memory.New(t)
	index := backend.Entry{Type: backend.TypeZSet, ZSet: map[string]float64{}}
	for id, values := range map[string][]string{"a": a, "b": b} {
		meta := testbed.Hash(layout.Rev, "r")
		for _, value := range values[1:] {
			e := layout.Entry{Index: "v", Value: value, Token: "t"}
			meta.Hash[e.Field()], index.ZSet[e.Member(id)] = e.Token, 0
		}
		bed.Load(backend.Dump{"estate:" + id: testbed.Text(`{"v":` + values[0] + `}`), "estate:" + id + "::meta": meta})
	}
	if len(index.ZSet) > 0 {
		bed.Load(backend.Dump{"estate::index:v": index})
	}
	if signature != "" {
		bed.Load(backend.Dump{"estate::indexes": testbed.Hash("v", signature)})
	}
	return newSite(t, bed.Backend, "", false)
}

func TestUniqueIsJudgedByTheRegistrysSignature(t *testing.T) {
	for _, c := range []struct {
		signature string
		a, b      []string
		duplicate bool
	}{
		// During a deploy, an object has an entry for each spelling.
		{"text,unique", []string{`"Ann"`, "Ann", "ann"}, []string{`"ann"`, "ann"}, false},
		{"text,unique", []string{`"Ann"`, "Ann", "ann"}, []string{`"Ann"`, "Ann", "ann"}, true},
		{"text,unique", []string{`0`, "0", "1"}, []string{`0`, "0", "1"}, false},
		{"number,unique", []string{`"0.00"`, "1"}, []string{`0`, "1"}, false},
		{"number,unique", []string{`""`}, []string{`""`}, false},
		{"number,unique", []string{`"1.0"`, "2x"}, []string{`"1.00"`, "2x"}, true},
		{"number,unique", []string{`9007199254740993`, "2x"}, []string{`9007199254740992`, "2y"}, false},
		{"ip,unique", []string{`""`}, []string{`""`}, false},
		{"ip,unique", []string{`"::1"`, "x"}, []string{`"0::1"`, "x"}, true},
		{"time,unique", []string{`""`}, []string{`""`}, false},
		{"text,unique", []string{`"0001-01-01"`, "0001-01-01"}, []string{`"0001-01-01"`, "0001-01-01"}, false},
		{"colour,unique", []string{`"black"`, "k"}, []string{`"black"`, "k"}, false},
		{"colour", []string{`"clear"`}, []string{`"black"`, "k"}, false},
		{"text,unique,sparse", []string{`"x"`}, []string{`"x"`}, false},
		{layout.Unbuilt, []string{`"x"`}, []string{`"x"`, "x"}, false},
	} {
		var want []string
		if c.duplicate {
			want = []string{"duplicate-value estate:b"}
		}
		require.Equal(t, want, indexed(t, c.signature, c.a, c.b).check(false), "%+v", c)
	}
}

func TestCheckReportsTwoObjectsThatShareManyValuesOnce(t *testing.T) {
	values := []string{`["x","y","z"]`, "x", "y", "z"}
	require.Equal(t, []string{"duplicate-value estate:b"}, indexed(t, "text,unique", values, values).check(false))
}

func TestCheckCanBeToldAZeroValue(t *testing.T) {
	s := indexed(t, "text,fold,unique", []string{`"Nobody"`, "nobody"}, []string{`"Nobody"`, "nobody"})
	require.Equal(t, []string{"duplicate-value estate:b"}, s.check(false))
	s.Zeros = map[string]string{"v": "Nobody"}
	require.Empty(t, s.check(false))
}

func TestCheckWarnsOfAnIndexThatItCannotJudge(t *testing.T) {
	for signature, want := range map[string]string{layout.Unbuilt: "call Reindex", "": "call Reindex", "colour": `"colour"`} {
		db := indexed(t, signature, []string{`1`, "x"}, []string{`2`, "y"}).db
		var warnings []string
		db.Warn = func(message string) { warnings = append(warnings, message) }
		c, err := db.Collection("estate")
		require.NoError(t, err)
		_, err = c.Check(t.Context(), false, func(f *admin.Finding) error { return f })
		require.NoError(t, err)
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], want)
	}
}

// Before each read of a check in turn, a writer does what looks like damage to a reader who sees half of it.
func TestAWriteBetweenTwoReadsGivesNoFinding(t *testing.T) {
	handOver := func(c club) error { return errors.Join(c.setEmail("a", "new@x"), c.setEmail("b", "a@x")) }
	remove := func(c club) error { return c.members.Delete(t.Context(), "a") }
	reindex := func(c club) error { return c.members.Reindex(t.Context()) }
	reimport := func(c club) error {
		_, err := c.tryImport(c.export(), true)
		return err
	}
	// The writes of a case come before successive reads.
	for name, writes := range map[string][]func(club) error{
		"hand over": {handOver}, "delete": {remove}, "import": {reimport}, "import and Reindex": {reimport, reindex},
	} {
		for n := 1; ; n++ {
			b := memory.New()
			c := newClub(t, b, &member{ID: "a", Email: "a@x"}, &member{ID: "b", Email: "b@x"})
			hooked, reads := testbed.Count(b), 0
			hooked.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error {
				reads++
				if reads >= n && reads-n < len(writes) {
					return writes[reads-n](c)
				}
				return nil
			}})
			for _, finding := range newSite(t, hooked, "", true).check(false) {
				require.True(t, strings.HasPrefix(finding, "dead-index-entry"), "%s before read %d: %s", name, n, finding)
			}
			if reads < n {
				require.Greater(t, n, 3)
				break
			}
		}
	}
}

// Whichever object is read, it has just been given the value, so that each look finds it held.
func TestAValueThatFollowsTheReaderIsNoDuplicate(t *testing.T) {
	b := memory.New()
	c := newClub(t, b, &member{ID: "a"}, &member{ID: "b"})
	hooked := testbed.Count(b)
	hooked.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
		switch plans[0].Ops[0].Key {
		case "estate:{a}":
			return errors.Join(c.setEmail("b", ""), c.setEmail("a", "prize@x"))
		case "estate:{b}":
			return errors.Join(c.setEmail("a", ""), c.setEmail("b", "prize@x"))
		}
		return nil
	}})
	require.Empty(t, newSite(t, hooked, "", true).check(false))
}

func TestCheckBesideWritersThatPassAUniqueValueAround(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newClub(t, bed.Backend, &member{ID: "first"})
		writers, ctx := errgroup.WithContext(t.Context())
		for w := range 3 {
			writers.Go(func() error {
				for round := range 100 {
					_, err := c.members.Upsert(ctx, fmt.Sprint("w", w), func(m *member) error {
						m.Email = []string{"prize@x", ""}[round%2]
						return nil
					})
					if err != nil && !errors.Is(err, automap.ErrDuplicate) {
						return err
					}
				}
				return nil
			})
		}
		c.checkBeside(writers)
	})
}
