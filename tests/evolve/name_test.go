package evolve_test

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// login and oldLogin are stored alike. Only oldLogin shows the stored names in the application's JSON.
type login struct {
	ID   string `json:"id"`
	Mail string `json:"email,omitempty" automap:"name=mail"`
	Hash string `json:"-"               automap:"name=pw"`
}

type oldLogin struct {
	ID   string `json:"id"`
	Mail string `json:"mail,omitempty"`
	Hash string `json:"pw"`
}

// everywhere has a T in each position where a struct can be.
type everywhere[T any] struct {
	automap.Root
	ID     string                       `json:"id"`
	Plain  T                            `json:"plain"`
	Ptr    *T                           `json:"ptr"`
	Slice  []T                          `json:"slice"`
	ByKey  map[string]T                 `json:"byKey"`
	Inline map[string]automap.List[T]   `json:"inline"`
	Items  automap.List[T]              `json:"items"`
	Lazy   automap.LazyList[T]          `json:"lazy"`
	Log    automap.AppendList[T]        `json:"log"`
	Value  automap.Value[T]             `json:"value"`
	Set    automap.Set[T]               `json:"set"`
	Ranks  automap.SortedSet[T]         `json:"ranks"`
	Map    automap.Map[T]               `json:"map"`
	Nested automap.List[*nestedList[T]] `json:"nested"`
}

type nestedList[T any] struct {
	ID    string          `json:"id"`
	Items automap.List[T] `json:"items"`
}

// positions is the number of values that filledWith gives an object.
const positions = 13

var lazyFields = []string{"lazy", "log", "value", "set", "ranks", "map"}

func filledWith[T any](v T) *everywhere[T] {
	return &everywhere[T]{
		ID: "a", Plain: v, Ptr: &v, Slice: []T{v}, ByKey: map[string]T{"k": v}, Inline: map[string]automap.List[T]{"k": {v}, "none": nil},
		Items: automap.List[T]{v}, Lazy: automap.LazyListOf(v), Log: automap.AppendListOf(v), Value: automap.ValueOf(v),
		Set: automap.SetOf(v), Ranks: automap.SortedSetOf(automap.Scored[T]{Member: v, Score: 1}), Map: automap.MapOf(map[string]T{"k": v}),
		Nested: automap.List[*nestedList[T]]{{ID: "n", Items: automap.List[T]{v}}},
	}
}

// values returns what an object has in each position. Its lazy fields are loaded.
func (e *everywhere[T]) values() []T {
	value, _ := e.Value.Value()
	return []T{
		e.Plain, *e.Ptr, e.Slice[0], e.ByKey["k"], e.Inline["k"][0], e.Items[0], e.Lazy.Items()[0], e.Log.Items()[0], value,
		e.Set.Items()[0], e.Ranks.Items()[0].Member, e.Map.Items()["k"], e.Nested[0].Items[0],
	}
}

func expectEverywhere[T any](t *testing.T, v version[everywhere[T]], want T) {
	t.Helper()
	values := v.get(lazyFields...).values()
	require.Len(t, values, positions)
	for position, value := range values {
		assert.Equal(t, want, value, "position %d", position)
	}
}

func TestAStoredNameGivesTheBytesOfTheOldJSONTag(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old, renamed := deploy[everywhere[oldLogin]](t, bed), deploy[everywhere[login]](t, bed)
		dump := func() any {
			all := bed.Dump()
			delete(all, bed.RootKey("doc", "a")+"::meta")
			return all
		}
		must.Save(t, old.Repository, filledWith(oldLogin{"l", "ann@example.com", "secret"}))
		want := dump()
		expectEverywhere(t, renamed, login{"l", "ann@example.com", "secret"})

		bed.Reset()
		must.Save(t, renamed.Repository, filledWith(login{"l", "ann@example.com", "secret"}))
		assert.Equal(t, want, dump())
	})
}

func TestAHiddenFieldStaysOutOfTheApplicationsJSON(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		v := deploy[everywhere[login]](t, bed)
		must.Save(t, v.Repository, filledWith(login{"l", "ann@example.com", "secret"}))
		shown := must.JSON(t, v.get(lazyFields...))
		assert.Equal(t, positions, strings.Count(shown, `{"id":"l","email":"ann@example.com"}`), shown)
		assert.NotContains(t, shown, "secret")
		assert.Equal(t, positions, strings.Count(storedText(t, bed), `"pw":"secret"`))

		// Nor can a request set it.
		var posted everywhere[login]
		require.NoError(t, json.Unmarshal([]byte(`{"items":[{"id":"l","pw":"x","mail":"y"}],"lazy":[{"id":"l","pw":"x"}]}`), &posted))
		assert.Equal(t, automap.List[login]{{ID: "l"}, {ID: "l"}}, append(posted.Items, posted.Lazy.Items()...))
	})
}

type account struct {
	automap.Root
	Key    string                     `json:"uid"   automap:"name=id"`
	Mail   string                     `json:"email" automap:"name=mail,unique"`
	Hash   []byte                     `json:"-"     automap:"name=pw"`
	Logins automap.List[*login]       `json:"users" automap:"name=logins"`
	Audit  automap.AppendList[string] `json:"-"     automap:"name=audit"`
	Extra  int                        `json:"extra"`
}

type oldAccount struct {
	automap.Root
	ID     string                     `json:"id"`
	Mail   string                     `json:"mail" automap:"unique"`
	Hash   []byte                     `json:"pw"`
	Logins automap.List[*oldLogin]    `json:"logins"`
	Audit  automap.AppendList[string] `json:"audit"`
	Legacy int                        `json:"email"`
}

func TestTheOldTagAndTheStoredNameEditOneObject(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old, renamed := deploy[oldAccount](t, bed), deploy[account](t, bed, automap.WithCache(automap.CacheConfig{}))
		old.edit(func(a *oldAccount) {
			a.Mail, a.Hash, a.Legacy, a.Logins = "one", []byte("1"), 7, automap.List[*oldLogin]{{"l", "m", "1"}}
			a.Audit.Add("old")
		})
		renamed.edit(func(a *account) {
			a.Mail, a.Extra, a.Logins[0].Hash = "two", 8, "2"
			a.Audit.Add("new")
		})
		old.edit(func(a *oldAccount) { a.Logins[0].Mail = "n" })
		// A change of nothing but a hidden field is a change.
		renamed.edit(func(a *account) { a.Hash[0] = '3' })

		old.expect(`{"id":"a","mail":"two","pw":"Mw==","logins":[{"id":"l","mail":"n","pw":"2"}],"audit":["old","new"],"email":7}`, "audit")
		renamed.expect(`{"uid":"a","email":"two","users":[{"id":"l","email":"n"}],"extra":8}`, "audit")

		// Paths and queries take the stored names.
		ctx := t.Context()
		assert.Equal(t, "2", must.Get(automap.FetchItem[login](ctx, renamed.Repository, automap.Path{"a", "logins", "l"}))(t).Hash)
		assert.Equal(t, "a", must.Get(renamed.FetchBy(ctx, "mail", "two"))(t).Key)
		assert.ErrorContains(t, testbed.ErrOf(renamed.FetchBy(ctx, "email", "two")), `"mail"`)
		assert.ErrorIs(t, old.Save(ctx, &oldAccount{ID: "b", Mail: "two"}), automap.ErrDuplicate)
	})
}

type Secrets struct {
	Token string `json:"-" automap:"name=token"`
	note  string
}

type stamps struct {
	Seen time.Time `json:"seenAt,omitzero" automap:"name=seen"`
}

// awkward has the declarations that a struct's twin must keep the meaning of.
type awkward struct {
	_ [0]func()
	*Secrets
	stamps
	private *int
	Skipped string `json:"-"`
	Big     int64  `json:"big,string" automap:"name=größe"`
	Amount  big.Int
	Any     any      `json:"any"`
	Next    *awkward `json:"-"   automap:"name=next"`
	Last    struct{} `json:"-"`
}

func TestStoredNamesInUnusualStructs(t *testing.T) {
	bed := testbed.Memory.New(t)
	v := deploy[with[awkward]](t, bed)
	saved := awkward{
		Secrets: &Secrets{"t", "n"}, stamps: stamps{time.Unix(7, 0).UTC()}, private: new(1), Skipped: "s", Big: 1 << 60, Amount: *big.NewInt(5),
		Any: []any{login{ID: "l", Hash: "secret"}, json.Number("9007199254740993")}, Next: &awkward{},
	}
	must.Save(t, v.Repository, &with[awkward]{ID: "a", F: saved})
	assert.Equal(t, `{"id":"a","f":{"token":"t","seen":"1970-01-01T00:00:07Z","größe":"1152921504606846976","Amount":5,`+
		`"any":[{"id":"l"},9007199254740993],"next":{"größe":"0","Amount":0,"any":null,"next":null}}}`, bed.Dump()["doc:a"].String)

	fetched := v.get().F
	assert.Equal(t, &Secrets{Token: "t"}, fetched.Secrets)
	assert.Equal(t, saved.stamps, fetched.stamps)
	assert.Equal(t, saved.Big, fetched.Big)
	assert.Equal(t, "5", fetched.Amount.String())
	assert.Equal(t, []any{map[string]any{"id": "l"}, json.Number("9007199254740993")}, fetched.Any)
	assert.Nil(t, fetched.Next.Secrets)

	storePlain(bed, `{"id":"a","f":"text"}`)
	assert.ErrorContains(t, testbed.ErrOf(v.Fetch(t.Context(), "a")), "does not fit the Go type evolve_test.awkward")
}

type encodesItself struct{ Login login }

func (encodesItself) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

type loginsAsText []login

func (loginsAsText) MarshalText() ([]byte, error) { return nil, nil }

func TestAWrongStoredNameIsRefused(t *testing.T) {
	type (
		twice struct {
			A string `automap:"name=x"`
			B string `json:"X"`
		}
		shadows struct {
			oldLogin
			Password string `json:"-" automap:"name=pw"`
		}
		empty struct {
			A string `automap:"name="`
		}
		quoted struct {
			A string `automap:"name=a'b"`
		}
		two struct {
			A string `automap:"name=a,name=b"`
		}
		embedded struct {
			Secrets `automap:"name=secrets"`
		}
		skipped struct {
			Secrets `json:"-"`
		}
		open struct {
			Hash string            `json:"-" automap:"name=pw"`
			Rest map[string]string `json:",embed"` //nolint:staticcheck // The JSON module knows the option.
		}
		unexported struct {
			A      int
			secret string `automap:"name=pw"` //nolint:unused // Only its tag matters.
		}
	)
	for remedy, err := range map[string]error{
		`twice.A: the name "x" is taken by B too, in some letter case: give one of them another`: refusal[with[twice]](),
		`shadows.Password: the name "pw" is taken by Hash too`:                                   refusal[with[automap.List[shadows]]](),
		`empty.A: "" cannot be a stored name`:                                                    refusal[with[empty]](),
		`quoted.A: "a'b" cannot be a stored name`:                                                refusal[with[automap.Value[quoted]]](),
		"embedded.Secrets: an embedded field has no name to replace":                             refusal[with[embedded]](),
		"skipped.Token: the struct that it is embedded from is not stored":                       refusal[with[skipped]](),
		"open.Hash: evolve_test.open also has a field that takes all unknown members":            refusal[with[open]](),
		"two.A: a field has one stored name":                                                     refusal[with[two]](),
		"unexported.secret: an unexported field cannot be stored":                                refusal[with[unexported]](),
		"encodesItself has a marshaler, which would pass over the name=":                         refusal[with[encodesItself]](),
		"loginsAsText has a marshaler, which would pass over the name=":                          refusal[with[loginsAsText]](),
	} {
		assert.ErrorIs(t, err, automap.ErrInvalid, remedy)
		assert.ErrorContains(t, err, remedy)
	}
}
