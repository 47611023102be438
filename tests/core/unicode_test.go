package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

func TestAFaultOfEncodingIsNamed(t *testing.T) {
	type note struct {
		automap.Root
		ID    string                     `json:"id"`
		Items automap.List[Person]       `json:"items"`
		Lazy  automap.LazyList[Person]   `json:"lazy"`
		Log   automap.AppendList[Person] `json:"log"`
		Last  automap.Value[Person]      `json:"last"`
		ByKey automap.Map[Person]        `json:"byKey"`
		Views automap.Counter            `json:"views"`
	}
	const doc, envelope = `{"id":"a","name":"hunter2"}`, `{"i":0,"json":{"id":"a","name":"hunter2"}}`
	withBOM := func(s string) string { return "\uFEFF" + s }
	faults := map[string]func(string) string{
		"a byte-order mark": withBOM,
		"a lone surrogate":  func(s string) string { return strings.Replace(s, secret, secret+`\ud83d`, 1) },
		"invalid UTF-8":     func(s string) string { return strings.Replace(s, secret, secret+"\xe9", 1) },
		"UTF-16":            func(s string) string { return strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, &note{ID: "a"})
		healthy := bed.Dump()
		expect := func(cause, key string, entry backend.Entry) {
			bed.Reset()
			bed.Load(healthy)
			bed.Load(backend.Dump{key: entry})
			_, err := repo.Fetch(t.Context(), "a", automap.With("lazy", "log", "last", "byKey", "views"))
			require.ErrorIs(t, err, automap.ErrCorrupt, "%s in %s", cause, key)
			assert.ErrorContains(t, err, cause, key)
			assert.NotContains(t, fmt.Sprintf("%+v", err), secret, key)
		}
		for cause, spoil := range faults {
			expect(cause, "note:a", testbed.Text(spoil(doc)))
			expect(cause, "note:a", testbed.Text(spoil(`{"name":"hunter2",`+healthy["note:a"].String[1:])))
			expect(cause, "note:a:items", testbed.Hash("a", spoil(envelope)))
			expect(cause, "note:a:lazy", testbed.Hash("a", spoil(envelope)))
			expect(cause, "note:a:log", backend.Entry{Type: backend.TypeList, List: []string{spoil(doc)}})
			expect(cause, "note:a:last", testbed.Text(spoil(doc)))
			expect(cause, "note:a:byKey", testbed.Hash("k", spoil(doc)))
		}
		expect("a byte-order mark", "note:a:items", testbed.Hash("a", `{"i":0,"json":`+withBOM(doc)+`}`))
		expect("a byte-order mark", "note:a:views", testbed.Text(withBOM("1")))
	})
}
