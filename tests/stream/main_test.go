package stream_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type post struct {
	Text string `json:"text"`
}

type room struct {
	ID    string              `json:"id"`
	Posts automap.Stream[int] `json:"posts" automap:"max=3"`
}

type chat struct {
	automap.Root
	ID     string                  `json:"id"`
	Title  string                  `json:"title"`
	Log    automap.Stream[int]     `json:"log"`
	Recent automap.Stream[int]     `json:"recent" automap:"max=3"`
	Posts  automap.Stream[*post]   `json:"posts"`
	Rooms  automap.List[*room]     `json:"rooms"`
	Old    automap.LazyList[*room] `json:"old"`
}

// newChat stores a chat with the id "c" and the room "r".
func newChat(t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) (*automap.Repository[chat], *chat) {
	t.Helper()
	repo := must.Open[chat](t, bed.Backend, options...)
	c := &chat{ID: "c", Rooms: automap.List[*room]{{ID: "r"}}}
	must.Save(t, repo, c)
	return repo, c
}

// appendEach appends the numbers from 1 to n one by one. Number i has the id at position i of the result.
func appendEach(t *testing.T, s *automap.Stream[int], n int) []string {
	t.Helper()
	ids := []string{"0-0"}
	for i := 1; i <= n; i++ {
		ids = append(ids, must.Get(s.Append(t.Context(), i))(t))
	}
	return ids
}

func values[T any](entries []automap.Entry[T]) []T {
	all := []T{}
	for _, e := range entries {
		all = append(all, e.Value)
	}
	return all
}

// stored returns the values in a stream, oldest first.
func stored[T any](t *testing.T, s *automap.Stream[T]) []T {
	t.Helper()
	return values(must.Get(s.After(t.Context(), "", 1<<40))(t))
}

// streamFields returns the fields that a meta hash has for streams.
func streamFields(bed *testbed.Bed, root string) (fields []string) {
	for field := range bed.Dump()[root+"::meta"].Hash {
		if strings.HasPrefix(field, "s:") || strings.HasPrefix(field, "t:") {
			fields = append(fields, field)
		}
	}
	return fields
}

func rooms(n int) (all []*room) {
	for i := range n {
		all = append(all, &room{ID: strconv.Itoa(i)})
	}
	return all
}
