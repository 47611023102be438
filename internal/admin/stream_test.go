package admin_test

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// roomLimit is the max= of a room's chat. It is more than the first two pages hold.
const roomLimit = 1500

type room struct {
	automap.Root
	ID      string                `json:"id"`
	Topic   string                `json:"topic" automap:"index"`
	Chat    automap.Stream[int]   `json:"chat" automap:"max=1500"`
	Threads automap.List[*thread] `json:"threads"`
}

type thread struct {
	ID    string              `json:"id"`
	Posts automap.Stream[int] `json:"posts" automap:"max=2"`
}

// rooms is a collection with streams. Its site has no repository.
type rooms struct {
	site
	repo *automap.Repository[room]
}

func openRooms(t *testing.T, db admin.Database) rooms {
	options := []automap.RepoOption{automap.WithPrefix(db.Prefix)}
	if db.HashTags.On {
		options = append(options, automap.WithHashTags())
	}
	if db.Eviction {
		options = append(options, automap.WithEviction())
	}
	return rooms{site{Collection: must.Get(db.Collection("room"))(t), t: t, db: db}, must.Open[room](t, db.Backend, options...)}
}

func plainRooms(t *testing.T, b backend.Backend) rooms {
	return openRooms(t, admin.Database{Backend: b})
}

// create stores the room "r" with empty streams.
func (r rooms) create(threads ...string) rooms {
	stored := &room{ID: "r", Topic: "go"}
	for _, id := range threads {
		stored.Threads = append(stored.Threads, &thread{ID: id})
	}
	must.Save(r.t, r.repo, stored)
	return r
}

func (r rooms) chat() *automap.Stream[int] {
	return must.OpenField[automap.Stream[int]](r.t, r.repo, "r", "chat")
}

func (r rooms) posts(id string) *automap.Stream[int] {
	return must.OpenField[automap.Stream[int]](r.t, r.repo, "r", "threads", id, "posts")
}

func (r rooms) entries(s *automap.Stream[int]) []automap.Entry[int] {
	return must.Get(s.After(r.t.Context(), "", 1<<20))(r.t)
}

// numbers returns count numbers from first on.
func numbers(first, count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = first + i
	}
	return all
}

func write(t *testing.T, b backend.Backend, ops ...backend.Op) {
	must.Get(b.Write(t.Context(), backend.WritePlan{Ops: ops}))(t)
}

const streamExport = `{"record":"automap","version":1,"name":"room","indexes":["topic"]}
{"record":"object","id":"r","next":2,"root":"{\"id\":\"r\",\"topic\":\"go\",\"chat\":\"room:r:chat {\\\"type\\\":\\\"stream\\\",\\\"lazy\\\":true,\\\"live\\\":\\\"stream\\\"}\",\"threads\":\"room:r:threads {\\\"type\\\":\\\"hash\\\"}\"}"}
{"record":"data","path":["chat"],"kind":"Stream","values":["9-0","1","10-0","2"]}
{"record":"data","path":["chat"],"kind":"Stream","lastId":"11-0","trimmed":"8-0"}
{"record":"data","path":["threads"],"kind":"List","values":["a","{\"i\":0,\"json\":{\"id\":\"a\",\"posts\":\"room:r:threads:a:posts {\\\"type\\\":\\\"stream\\\",\\\"lazy\\\":true,\\\"live\\\":\\\"stream\\\"}\"}}","b","{\"i\":1,\"json\":{\"id\":\"b\",\"posts\":\"room:r:threads:b:posts {\\\"type\\\":\\\"stream\\\",\\\"lazy\\\":true,\\\"live\\\":\\\"stream\\\"}\"}}"]}
{"record":"data","path":["threads","a","posts"],"kind":"Stream","lastId":"9000000000000-7"}
{"record":"data","path":["threads","b","posts"],"kind":"Stream"}
{"record":"done","count":5}
{"record":"end","count":1}
`

// fillStreamExport stores what streamExport holds.
func fillStreamExport(r rooms) rooms {
	r.create("a", "b")
	require.NoError(r.t, r.repo.Reindex(r.t.Context()))
	write(r.t, r.db.Backend,
		layout.Op(backend.XPut, "room:r:chat", "8-0", "0", "9-0", "1", "10-0", "2", "11-0", "3"),
		layout.CapStream("room:r", "room:r:chat", 3),
		layout.Op(backend.XDel, "room:r:chat", "11-0"),
		layout.Op(backend.XPut, "room:r:threads:a:posts", "9000000000000-7", "0"),
		layout.Op(backend.XDel, "room:r:threads:a:posts", "9000000000000-7"))
	return r
}

func TestEachCommandShowsAStream(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		r := fillStreamExport(plainRooms(t, bed.Backend))
		require.Equal(t, streamExport, r.export())
		require.Equal(t, `{"id":"r","topic":"go","chat":[{"id":"9-0","value":1},{"id":"10-0","value":2}],`+
			`"threads":[{"id":"a","posts":[]},{"id":"b","posts":[]}]}`+"\n", r.get("r"))
		var nodes []string
		require.NoError(t, r.Tree(t.Context(), "r", func(n admin.Node) error {
			nodes = append(nodes, fmt.Sprint(n.Key, " ", n.Type, " ", n.Length))
			return nil
		}))
		require.Subset(t, nodes, []string{"room:r:chat stream 2", "room:r:threads:a:posts stream 0", "room:r:threads:b:posts none 0"})
		before := bed.Dump()
		require.Empty(t, r.check(true))
		require.Equal(t, before, bed.Dump())
		require.NoError(t, r.Remove(t.Context(), "r"))
		require.Empty(t, bed.DumpObjects("room"))
	})
}

func TestAnImportKeepsCursorsAndIDs(t *testing.T) {
	deadline := time.Now().Add(time.Hour).UnixMilli()
	export := strings.Replace(streamExport, `"root"`, fmt.Sprintf(`"deadline":%d,"root"`, deadline), 1)
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, eviction := range []bool{false, true} {
			bed.Reset()
			r := openRooms(t, admin.Database{Backend: bed.Backend, Prefix: "new:", HashTags: layout.HashTags{On: true}, Eviction: eviction})
			meta := func() map[string]string { return bed.Dump()["new:room:{r}::meta"].Hash }
			require.Equal(t, admin.Imported{Written: 1}, r.mustImport(export, false))
			require.Equal(t, admin.Imported{Present: 1}, r.mustImport(export, false))
			require.Equal(t, admin.Imported{Refused: 1}, r.mustImport(strings.Replace(export, `"8-0"`, `"7-0"`, 1), false))
			require.Equal(t, admin.Imported{Refused: 1}, r.mustImport(strings.Replace(export, `"11-0"`, `"12-0"`, 1), false))
			earlier := meta()
			require.Equal(t, admin.Imported{Written: 1}, r.mustImport(export, true))
			for _, life := range []string{"s:chat", "s:threads:a:posts", "s:threads:b:posts"} {
				require.NotEmpty(t, meta()[life])
				require.NotEqual(t, earlier[life], meta()[life])
			}
			for key, entry := range bed.DumpObjects("new:room") {
				require.Equal(t, deadline, entry.Deadline, key)
			}
			require.Equal(t, eviction, meta()["k:threads:a:posts"] != "", "an emptied stream has a key")
			require.NotContains(t, meta(), "k:threads:b:posts")
			require.NoError(t, r.repo.Reindex(t.Context()))
			require.Empty(t, r.check(false))

			back := plainRooms(t, memory.New())
			back.mustImport(r.export(), false)
			require.Equal(t, export, back.export())

			_, err := r.chat().After(t.Context(), "7-0", 10)
			require.ErrorIs(t, err, automap.ErrTrimmed)
			require.Equal(t, []automap.Entry[int]{{ID: "9-0", Value: 1}, {ID: "10-0", Value: 2}}, must.Get(r.chat().After(t.Context(), "8-0", 10))(t))
			require.Equal(t, "9000000000000-8", must.Get(r.posts("a").Append(t.Context(), 1))(t))
		}
	})
}

func TestAStreamWithOnlyItsMarkerIsImported(t *testing.T) {
	// The first release exports a stream that has no key so.
	export := regexp.MustCompile(`.*"kind":"Stream".*\n`).ReplaceAllString(streamExport, "")
	b := memory.New()
	r := openRooms(t, admin.Database{Backend: b, Prefix: "new:"})
	require.Equal(t, admin.Imported{Written: 1}, r.mustImport(strings.Replace(export, `"count":5`, `"count":1`, 1), false))
	require.NotEmpty(t, b.Dump()["new:room:r::meta"].Hash["s:threads:b:posts"])
	require.Empty(t, r.entries(r.posts("b")))
}

func TestLongAndManyStreamsAreImportedInSteps(t *testing.T) {
	var threads []string
	for i := range 600 {
		threads = append(threads, strconv.Itoa(i))
	}
	source := plainRooms(t, memory.New()).create(threads...)
	must.Get(source.chat().Append(t.Context(), numbers(0, roomLimit+5)...))(t)
	for _, id := range threads[:50] {
		must.Get(source.posts(id).Append(t.Context(), 1, 2, 3))(t)
	}
	export := source.export()
	bed := testbed.GoRedis.New(t)
	r := plainRooms(t, bed.Backend)
	for n := 1; ; n++ {
		bed.Reset()
		cut, ran := beforeWrite(bed.Backend, n, func() error { return errCut })
		counted := testbed.Count(cut)
		_, err := plainRooms(t, counted).tryImport(export, false)
		if !ran() {
			require.NoError(t, err)
			require.Greater(t, n, 8)
			for _, plan := range counted.Writes() {
				require.LessOrEqual(t, len(plan.Ops), 1000)
			}
			break
		}
		require.ErrorIs(t, err, errCut)
		again := r.mustImport(export, false)
		require.Equal(t, 1, again.Written+again.Present)
		require.Equal(t, export, r.export())
	}
	require.Equal(t, source.entries(source.chat()), r.entries(r.chat()))
	require.Empty(t, r.check(false))
	require.NoError(t, r.Remove(t.Context(), "r"))
	require.Empty(t, bed.DumpObjects("room"))
}

func TestImportNamesTheBadLineOfAStream(t *testing.T) {
	const closing = `{"record":"data","path":["chat"],"kind":"Stream","lastId":"11-0","trimmed":"8-0"}` + "\n"
	for _, c := range []struct{ old, new, want string }{
		{`"9-0"`, `"9"`, `line 3: .*"9" is not an id`},
		{`"9-0"`, `"0-0"`, `line 3: .*"0-0" is not an id`},
		{`"9-0"`, `"\u001b"`, `line 3: .*"\\x1b" is not an id`},
		{`"10-0"`, `"9223372036854775808-0"`, `line 3: .* is not an id`},
		{`"10-0"`, `"9-0"`, `line 3: the id 9-0 does not come after 9-0`},
		{`"10-0","2"`, `"10-0"`, `line 3: the values do not fit`},
		{`"10-0","2"`, `"10-0","two"`, `line 3: .*entry 10-0 has no valid JSON`},
		{`"10-0","2"]`, `"10-0","2"],"trimmed":"1-0"`, `line 3: .*belong in a record with no values`},
		{`"lastId":"11-0","trimmed":"8-0"`, `"values":["9-5","1"]`, `line 4: the id 9-5 does not come after 10-0`},
		{`"11-0"`, `"9-9"`, `line 4: the entry 10-0 is past "lastId"`},
		{`"lastId":"11-0",`, ``, `line 4: the entry 10-0 is past "lastId"`},
		{`"11-0"`, `"$"`, `line 4: "lastId": .* is not an id`},
		{`"8-0"`, `"08-0"`, `line 4: "trimmed": .* is not an id`},
		{closing, ``, `line 4: .*lacks its closing record`},
		{closing, closing + closing, `line 5: .*has been closed`},
		{`"kind":"Stream"}`, `"kind":"Stream","values":["1-0","1"]}`, `line 8: .*lacks its closing record`},
	} {
		b := memory.New()
		_, err := plainRooms(t, b).tryImport(strings.Replace(streamExport, c.old, c.new, 1), false)
		require.ErrorIs(t, err, admin.ErrBadExport, c.want)
		require.Regexp(t, c.want, err.Error())
		require.Empty(t, b.Dump(), c.want)
	}
}

func TestAStreamThatChangesDuringAnExport(t *testing.T) {
	const always = 1 << 30
	for name, c := range map[string]struct {
		// Before each of the first few reads that follow the first page, so many entries are appended, or trimmed through.
		reads, appended, trimmed int
		// length is that of the exported stream, or 0 if the export is to warn that it is short.
		length int
	}{
		"max= stays behind":      {reads: always, appended: 10, length: roomLimit},
		"max= overtakes once":    {reads: 1, appended: 100, length: roomLimit},
		"max= replaces it once":  {reads: 1, appended: 2 * roomLimit, length: roomLimit},
		"max= always overtakes":  {reads: always, appended: 1100},
		"TrimThrough overtakes":  {reads: 1, trimmed: 100, length: roomLimit - 100},
		"TrimThrough leaves one": {reads: 1, trimmed: roomLimit - 1, length: 1},
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.GoRedis.New(t)
			writer := plainRooms(t, bed.Backend).create()
			// history has each entry that the stream has had, at the position of its value.
			var history []automap.Entry[int]
			add := func(count int) {
				for batch := range slices.Chunk(numbers(len(history), count), roomLimit) {
					last := must.Get(writer.chat().Append(t.Context(), batch...))(t)
					added := must.Get(writer.chat().Before(t.Context(), "", len(batch)))(t)
					require.Equal(t, last, added[0].ID)
					slices.Reverse(added)
					history = append(history, added...)
				}
			}
			add(roomLimit)
			counted, reads := testbed.Count(bed.Backend), 0
			counted.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
				if !slices.Contains(layout.KeysOf(plans[0].Ops), "room:r:chat") {
					return nil
				}
				reads++
				require.Less(t, reads, 50)
				if reads > 1 && reads-1 <= c.reads {
					add(c.appended)
					if c.trimmed > 0 {
						must.Get(writer.chat().TrimThrough(t.Context(), history[c.trimmed-1].ID))(t)
					}
				}
				return nil
			}})
			var warnings []string
			export := openRooms(t, admin.Database{Backend: counted, Warn: func(m string) { warnings = append(warnings, m) }}).export()

			store := memory.New()
			imported := plainRooms(t, store)
			imported.mustImport(export, false)
			got := imported.entries(imported.chat())
			require.NotEmpty(t, got)
			first, last := got[0].Value, got[len(got)-1].Value
			require.Equal(t, history[first:last+1], got, "there is no gap")
			require.GreaterOrEqual(t, last, roomLimit-1, "it ends no earlier than the stream did at the start")
			require.Equal(t, history[last].ID, store.Dump()["room:r:chat"].LastID)
			mark := ""
			if first > 0 && c.trimmed == 0 {
				mark = history[first-1].ID
			}
			require.Equal(t, mark, store.Dump()["room:r::meta"].Hash["t:chat"])
			if c.length == 0 {
				require.Len(t, warnings, 1)
				require.Contains(t, warnings[0], "room:r:chat")
			} else {
				require.Len(t, got, c.length)
				require.Empty(t, warnings)
			}
		})
	}
}

func TestDamageInAStream(t *testing.T) {
	for want, command := range map[string][]string{
		"entry 20-0 has no valid JSON":         {"XADD", "room:r:chat", "20-0", "text", "1"},
		"entry 21-0 has no valid JSON":         {"XADD", "room:r:chat", "21-0", "json", "{"},
		`"9223372036854775808-0" is not an id`: {"XSETID", "room:r:chat", "9223372036854775808-0"},
		`its trim mark is "\x1b"`:              {"HSET", "room:r::meta", "t:chat", "\x1b"},
		"does not hold a stream":               {"SET", "room:r:chat", "1"},
	} {
		t.Run(command[0], func(t *testing.T) {
			bed := testbed.GoRedis.New(t)
			r := fillStreamExport(plainRooms(t, bed.Backend))
			bed.Server.Must(t, command...)
			findings := r.check(true)
			require.Len(t, findings, 1)
			require.Regexp(t, "^(damaged-value|wrong-type) room:r:chat$", findings[0])
			require.ErrorContains(t, r.Get(t.Context(), "r", io.Discard), want)
			var causes []error
			require.Zero(t, must.Get(r.Export(t.Context(), io.Discard, func(err error) { causes = append(causes, err) }))(t))
			require.Len(t, causes, 1)
			require.ErrorContains(t, causes[0], want)
		})
	}
}

func TestAStreamThatAGroupHasMade(t *testing.T) {
	bed := testbed.GoRedis.New(t)
	r := plainRooms(t, bed.Backend)
	require.NoError(t, r.repo.Save(t.Context(), &room{ID: "r"}, automap.TTL(time.Hour)))
	export := r.export()
	bed.Server.Must(t, "XGROUP", "CREATE", "room:r:chat", "g", "0", "MKSTREAM")
	require.Equal(t, export, r.export())
	require.Equal(t, []string{"unequal-deadline room:r:chat"}, r.check(false))
}

func TestAnEvictedStreamIsNotExportedAsEmpty(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		r := openRooms(t, admin.Database{Backend: bed.Backend, Eviction: true})
		r.mustImport(streamExport, false)
		bed.Load(backend.Dump{"room:r:threads:a:posts": removed})
		require.NotContains(t, r.export(), `"object"`)
		require.Equal(t, []string{"evicted-key room:r:threads:a:posts"}, r.check(true))
		require.Empty(t, bed.DumpObjects("room"))
	})
}

func TestCheckRemovesWhatAStreamHasLeft(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		db := admin.Database{Backend: bed.Backend, HashTags: layout.HashTags{On: true}}
		r := openRooms(t, db).create("a", "b")
		// strand removes the thread "b" and leaves all that its stream has.
		strand := func() {
			must.Get(r.posts("b").Append(t.Context(), 1, 2, 3))(t)
			write(t, bed.Backend, layout.Op(backend.HDel, "room:{r}:threads", "b"))
		}
		restore := func() {
			must.Get(r.repo.Update(t.Context(), "r", func(r *room) error {
				r.Threads = append(r.Threads, &thread{ID: "b"})
				return nil
			}))(t)
		}
		streamFields := func() (fields []string) {
			for field := range bed.Dump()["room:{r}::meta"].Hash {
				if strings.HasPrefix(field, "s:") || strings.HasPrefix(field, "t:") {
					fields = append(fields, field)
				}
			}
			return fields
		}
		must.Get(r.posts("a").Append(t.Context(), 1, 2, 3))(t)
		sound := []string{"s:chat", "s:threads:a:posts", "t:threads:a:posts"}
		strand()
		write(t, bed.Backend, layout.Op(backend.HSet, "room:{r}::meta", "t:threads", "1-0"))
		const field = "orphan-field room:{r}::meta"
		want, before := []string{field, field, field, "orphan-key room:{r}:threads:b:posts"}, bed.Dump()
		require.Equal(t, want, r.check(false))
		require.Equal(t, before, bed.Dump())
		require.Equal(t, want, r.check(true))
		require.ElementsMatch(t, sound, streamFields())
		require.Empty(t, r.check(false))

		// A writer that brings the item back just before the repair keeps both fields.
		restore()
		strand()
		db.Backend, _ = beforeWrite(bed.Backend, 1, func() error {
			restore()
			must.Get(r.posts("b").Append(t.Context(), 1, 2, 3))(t)
			return nil
		})
		require.Empty(t, openRooms(t, db).check(true))
		require.ElementsMatch(t, append(sound, "s:threads:b:posts", "t:threads:b:posts"), streamFields())
	})
}

func TestAnImportUsesNoIDBelowTheTrimMarkAgain(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		const mark = "9000000000000-0"
		r := plainRooms(t, bed.Backend)
		r.mustImport(strings.Replace(streamExport, `"trimmed":"8-0"`, `"trimmed":"`+mark+`"`, 1), false)
		id := must.Get(r.chat().Append(t.Context(), 3))(t)
		require.Equal(t, "9000000000000-1", id)
		require.Empty(t, must.Get(r.chat().After(t.Context(), id, 1))(t))
	})
}
