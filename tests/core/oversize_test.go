package core_test

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// saving returns a call that creates a Box of v.
func saving[V any](t *testing.T, v V) func() error {
	t.Helper()
	repo := must.Open[Box[V]](t, testbed.Memory.New(t).Backend)
	return func() error { return repo.Save(t.Context(), &Box[V]{ID: "a", V: v}) }
}

// editing returns a call that edits a stored Box, and saves it if the edit does not fail.
func editing[V any](t *testing.T, v V, edit func(*V) error) func() error {
	t.Helper()
	repo, box := must.Open[Box[V]](t, testbed.Memory.New(t).Backend), &Box[V]{ID: "a", V: v}
	require.NoError(t, repo.Save(t.Context(), box))
	return func() error {
		if err := edit(&box.V); err != nil {
			return err
		}
		return repo.Save(t.Context(), box)
	}
}

func TestOversizedInputIsRefusedWithLittleMemory(t *testing.T) {
	type note struct{ Text string }
	type item struct{ ID, Text string }
	type indexed struct {
		automap.Root
		ID   string
		Name string `automap:"index"`
	}
	// These pages are never written, so the system gives them no memory.
	data := make([]byte, 400<<20)
	text, megabyte := unsafe.String(&data[0], len(data)), strings.Repeat("x", 1<<20)
	wide := map[string]string{}
	for i := range 400 {
		wide[strconv.Itoa(i)] = megabyte
	}
	ctx, people := t.Context(), must.Open[indexed](t, testbed.Memory.New(t).Backend)
	for name, call := range map[string]func() error{
		"string":          saving(t, text),
		"escaped string":  saving(t, text[:50<<20]),
		"bytes":           saving(t, data),
		"slice":           saving(t, slices.Repeat([]string{megabyte}, 400)),
		"long slice":      saving(t, make([]struct{}, 300<<20)),
		"map":             saving(t, wide),
		"any":             saving[any](t, []any{data}),
		"edited string":   editing(t, "", func(s *string) error { *s = text; return nil }),
		"item":            saving(t, automap.List[item]{{"i", text}}),
		"item with no id": editing(t, automap.List[note]{{}}, func(l *automap.List[note]) error { (*l)[0].Text = text; return nil }),
		"lazy item":       saving(t, automap.LazyListOf(item{"i", text})),
		"entry":           saving(t, automap.AppendListOf(note{text})),
		"live bytes":      saving(t, automap.ValueOf(data)),
		"live member": editing(t, automap.Set[note]{}, func(s *automap.Set[note]) error {
			return testbed.ErrOf(s.Insert(ctx, note{text}))
		}),
		"id":            func() error { return people.Save(ctx, &indexed{ID: text}) },
		"id to fetch":   func() error { return testbed.ErrOf(people.Fetch(ctx, text)) },
		"id of an item": saving(t, automap.List[item]{{ID: text}}),
		"indexed value": func() error { return people.Save(ctx, &indexed{ID: "a", Name: text[:30<<20]}) },
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := call()
			require.ErrorIs(t, err, automap.ErrTooLarge)
			assert.Less(t, len(err.Error()), 1500)
			runtime.ReadMemStats(&after)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
		})
	}
}
