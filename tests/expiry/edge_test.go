package expiry_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// The tests here run on the real clock, and aim writes at the very millisecond of a deadline.

// Stay has no index, so that each write is one script.
type Stay struct {
	automap.Root
	ID     string                     `json:"id"`
	Rooms  automap.List[*Room]        `json:"rooms"`
	Extras automap.List[*Room]        `json:"extras"`
	Mail   automap.AppendList[string] `json:"mail"`
	Visits automap.Counter            `json:"visits"`
}

// size is how much there is in each key of a Stay.
type size struct{ rooms, roomMail, extras, mail, visits int }

func sizeOf(s *Stay) size {
	all := size{rooms: len(s.Rooms), extras: len(s.Extras), mail: len(s.Mail.Items()), visits: int(s.Visits.Value())}
	for _, r := range s.Rooms {
		all.roomMail += len(r.Mail.Items())
	}
	return all
}

func attempts() int { return testbed.Scale(10, 80) }

// spinUntil waits more exactly than a sleep does.
func spinUntil(at time.Time) {
	time.Sleep(time.Until(at) - 2*time.Millisecond)
	for time.Now().Before(at) {
		continue
	}
}

func TestAWriteAtTheDeadlineLeavesTheObjectWholeOrGone(t *testing.T) {
	type repository = *automap.Repository[Stay]
	hour := automap.TTL(time.Hour)
	// Each write changes want as it goes, so that want is what the acknowledged steps have stored.
	writes := map[string]func(ctx context.Context, repo repository, s *Stay, want *size) error{
		"renew": func(ctx context.Context, repo repository, s *Stay, want *size) error {
			s.Rooms, s.Extras = append(s.Rooms, room("new")), append(s.Extras, room("new"))
			s.Mail.Add("second")
			err := repo.Save(ctx, s, hour)
			if err == nil {
				*want = sizeOf(s)
			}
			return err
		},
		"append, then persist": func(ctx context.Context, repo repository, s *Stay, want *size) error {
			if _, err := s.Mail.Append(ctx, "second"); err != nil {
				return err
			}
			want.mail++
			if _, err := s.Visits.Incr(ctx, 1); err != nil {
				return err
			}
			want.visits++
			return repo.Save(ctx, s, automap.Persist())
		},
		"create a key": func(ctx context.Context, repo repository, s *Stay, want *size) error {
			s.Extras = append(s.Extras, room("new"))
			err := repo.Save(ctx, s)
			if err == nil {
				want.extras++
			}
			return err
		},
		"edit an item, then renew": func(ctx context.Context, repo repository, s *Stay, want *size) error {
			if _, err := automap.UpdateItem(ctx, repo, automap.Path{s.ID, "rooms", "1"}, func(r *Room) error { r.Mail.Add("more"); return nil }); err != nil {
				return err
			}
			want.roomMail++
			_, err := repo.Update(ctx, s.ID, func(*Stay) error { return nil }, hour)
			return err
		},
	}
	together(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, random := t.Context(), must.Open[Stay](t, bed.Backend, named), rand.New(rand.NewPCG(1, 2))
		for name, write := range writes {
			for i := range attempts() {
				s := &Stay{ID: name + strconv.Itoa(i), Rooms: automap.List[*Room]{room("1")}, Mail: automap.AppendListOf("first")}
				want, at := sizeOf(s), time.Now().Add(4*time.Millisecond).Truncate(time.Millisecond)
				require.NoError(t, repo.Save(ctx, s, automap.ExpireAt(at)))
				spinUntil(at.Add(time.Duration(random.IntN(1500)-700) * time.Microsecond))
				writeErr := write(ctx, repo, s, &want)
				got, err := repo.Fetch(ctx, s.ID, automap.With("mail", "visits", "rooms.mail"))
				if writeErr != nil {
					require.ErrorIs(t, writeErr, automap.ErrNotFound, name)
					require.ErrorIs(t, err, automap.ErrNotFound, "%s: the write found the object gone", name)
				}
				renewed := writeErr == nil && name != "create a key"
				if renewed || !errors.Is(err, automap.ErrNotFound) {
					require.NoError(t, err)
					require.Equal(t, want, sizeOf(got), name)
				}
			}
		}
	})
}

// A plan that gives many keys a deadline takes long enough for the clock to run into that deadline. The server removes
// no keys in the background, so that only the write can have taken some and left others: see sweep_test.go.
func TestADeadlineThatComesDuringTheWriteTakesAllKeys(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		b := dial(testbed.Access{Addrs: []string{redistest.StartWithoutActiveExpiry(t).Addr}})
		keys := make([]string, 400)
		reads := backend.ReadPlan{}
		for i := range keys {
			keys[i] = strconv.Itoa(i)
		}
		for _, key := range []string{keys[0], keys[len(keys)-1]} {
			reads.Ops = append(reads.Ops, backend.Op{Kind: backend.Type, Key: key})
		}
		for i := range 4 * attempts() {
			var plan backend.WritePlan
			for _, key := range keys {
				plan.Ops = append(plan.Ops, backend.Op{Kind: backend.Set, Key: key, Args: []string{"v"}},
					backend.Op{Kind: backend.ExpireIn, Key: key, Args: []string{strconv.Itoa(1 + i%4)}})
			}
			_, err := b.Write(t.Context(), plan)
			require.NoError(t, err)
			results, err := b.Read(t.Context(), reads)
			require.NoError(t, err)
			require.Equal(t, results[0].Replies[0], results[0].Replies[1], "the first key and the last")
		}
	})
}

func TestASlidingSessionIsWholeOrGone(t *testing.T) {
	type session struct {
		automap.Root
		ID   string                  `json:"id"`
		Seen time.Time               `json:"seen" automap:"updated,expires=5ms"`
		Log  automap.AppendList[int] `json:"log"`
	}
	deadlineOf := func(s *session) time.Time { return s.Seen.Add(5 * time.Millisecond).Truncate(time.Millisecond) }
	together(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, random := t.Context(), must.Open[session](t, bed.Backend, named), rand.New(rand.NewPCG(3, 4))
		for i := range 2 * attempts() {
			s := &session{ID: strconv.Itoa(i), Log: automap.AppendListOf(1)}
			require.NoError(t, repo.Save(ctx, s))
			spinUntil(deadlineOf(s).Add(time.Duration(random.IntN(1500)-700) * time.Microsecond))
			s.Log.Add(2)
			saveErr := repo.Save(ctx, s)
			got, err := repo.Fetch(ctx, s.ID, automap.With("log"))
			switch {
			case saveErr != nil:
				require.ErrorIs(t, saveErr, automap.ErrNotFound)
				require.ErrorIs(t, err, automap.ErrNotFound)
			case err != nil:
				require.ErrorIs(t, err, automap.ErrNotFound)
				require.False(t, time.Now().Before(deadlineOf(s)), "the session is gone before its new deadline")
			default:
				require.Equal(t, []int{1, 2}, got.Log.Items())
			}
		}
	})
}

func TestOnAClusterARenewalSparesNoObjectThatMayHaveLostAKey(t *testing.T) {
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Stay](t, bed.Backend, named)
		for _, renewal := range []automap.Option{automap.TTL(time.Hour), automap.ExpireAt(inHours(1)), automap.Persist()} {
			s := &Stay{ID: "a", Mail: automap.AppendListOf("first")}
			require.NoError(t, repo.Save(ctx, s, automap.TTL(90*time.Millisecond)))
			// This is what a move of the slot can do.
			bed.Load(backend.Dump{"x:{a}:mail": {Type: backend.TypeNone}})
			require.ErrorIs(t, repo.Save(ctx, s, renewal), automap.ErrNotFound)
			assert.Empty(t, bed.DumpObjects("x"))
		}
		s := &Stay{ID: "b"}
		require.NoError(t, repo.Save(ctx, s, automap.TTL(time.Minute)))
		require.NoError(t, repo.Save(ctx, s, automap.TTL(time.Hour)), "a minute is under a tenth of an hour, but it is enough")
	}, testbed.GoRedisCluster, testbed.RueidisCluster)
}

func TestACommitPassesNoDeadlineToAnObjectThatItRenews(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, calls := t.Context(), testbed.Count(bed.Backend)
		repo := must.Open[Stay](t, calls, named)
		kept, renewed := &Stay{ID: "kept"}, &Stay{ID: "renewed"}
		require.NoError(t, automap.Commit(ctx, repo.Saving(kept, automap.TTL(time.Hour)), repo.Saving(renewed, automap.TTL(time.Hour))))
		kept.Mail.Add("x")
		renewed.Mail.Add("x")
		calls.Reset()
		require.NoError(t, automap.Commit(ctx, repo.Saving(kept), repo.Saving(renewed, automap.Persist())))
		inheriting := false
		for _, op := range calls.Writes()[0].Ops {
			inheriting = inheriting || op.Kind == backend.InheritIfNone
			assert.Equal(t, op.Key == "x:kept" || op.Key == "x:kept:mail" || op.Key == "x:kept::meta", inheriting, "%s", op)
		}
	})
}

func TestAnOlderDriverKeepsOneDeadline(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Hotel](t, testbed.Older(bed.Backend), named)
		h, at := &Hotel{ID: "a"}, inHours(1)
		require.NoError(t, repo.Save(ctx, h, automap.ExpireAt(at)))
		h.Rooms = append(h.Rooms, room("1"))
		require.NoError(t, repo.Save(ctx, h))
		_, err := h.Visits.Incr(ctx, 1)
		require.NoError(t, err)
		assert.Equal(t, at, deadline(t, bed, repo))
		require.NoError(t, automap.Commit(ctx, repo.Deleting(h)))
		assert.Empty(t, bed.DumpObjects("x"))
	})
}

func TestAFetchOfARootAloneAsksAboutTheDeadlineOnlyIfTheMetaHashIsMissing(t *testing.T) {
	type Note struct {
		automap.Root
		ID string `json:"id"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Note](t, bed.Backend)
		remove := func(key string) {
			must.Get(bed.Backend.Write(t.Context(), backend.WritePlan{Ops: []backend.Op{{Kind: backend.Unlink, Key: key}}}))(t)
		}
		must.Save(t, repo, &Note{ID: "a"})
		calls.Reset()
		must.Fetch(t, repo, "a")
		require.Len(t, calls.Reads(), 1)
		require.Len(t, calls.Reads()[0].Ops, 2)

		// Another program's object has no meta hash, and is fetched all the same.
		remove("note:a::meta")
		require.Empty(t, must.Fetch(t, repo, "a").Rev())

		// At a deadline, Redis 8 can remove the meta hash a moment before the root.
		calls.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
			remove("note:a")
			return nil
		}})
		_, err := repo.Fetch(t.Context(), "a")
		require.ErrorIs(t, err, automap.ErrNotFound)
	})
}
