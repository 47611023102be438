package expiry_test

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Redis 8 removes keys in the background from the start of their last millisecond, and shows the others until its end.
// The tests here read an object over and over until it is gone, on a server that does so often.

// sweeping runs test on each driver, with a server whose background rounds are frequent and see few of its keys.
// That makes it likely that one round takes some keys of an object and not all.
func sweeping(t *testing.T, test func(*testing.T, backend.Backend)) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t, "--hz", "500")
		server.Must(t, "EVAL", "for i = 1, 600 do redis.call('SET', 'other' .. i, 1, 'EX', 900) end", "0")
		test(t, dial(testbed.Access{Addrs: []string{server.Addr}}))
	})
}

// stayOfManyKeys returns the object "a", with 15 keys.
func stayOfManyKeys() *Stay {
	s := &Stay{ID: "a", Mail: automap.AppendListOf("first"), Visits: automap.CounterOf(1)}
	for i := range 10 {
		s.Rooms = append(s.Rooms, room(strconv.Itoa(i)))
	}
	return s
}

func TestAReadAtTheDeadlineIsWholeOrGone(t *testing.T) {
	sweeping(t, func(t *testing.T, b backend.Backend) {
		ctx, repo := t.Context(), must.Open[Stay](t, b, named)
		for range testbed.Scale(125, 400) {
			s := stayOfManyKeys()
			require.NoError(t, repo.Save(ctx, s, automap.TTL(3*time.Millisecond)))
			for {
				n, err := s.Rooms[0].Mail.Len(ctx)
				if errors.Is(err, automap.ErrNotFound) {
					break
				}
				require.Equal(t, 1, n, err)
				got, err := repo.Fetch(ctx, "a", automap.With("mail", "visits", "rooms.mail"))
				if errors.Is(err, automap.ErrNotFound) {
					break
				}
				require.NoError(t, err)
				require.Equal(t, sizeOf(s), sizeOf(got))
			}
		}
	})
}

func TestTheCommandShowsAnObjectAtItsDeadlineWholeOrNotAtAll(t *testing.T) {
	deadlineField := regexp.MustCompile(`,"deadline":\d+`)
	sweeping(t, func(t *testing.T, b backend.Backend) {
		ctx, repo := t.Context(), must.Open[Stay](t, b, named)
		stays, err := admin.Database{Backend: b, AllowEmpty: true}.Collection("x")
		require.NoError(t, err)
		// Each command returns what it shows of the object, or "" if that is gone.
		commands := map[string]func() string{
			"get": func() string {
				var out strings.Builder
				if err := stays.Get(ctx, "a", &out); !errors.Is(err, automap.ErrNotFound) {
					require.NoError(t, err)
				}
				return out.String()
			},
			"export": func() string {
				var out strings.Builder
				n, err := stays.Export(ctx, &out, func(err error) { t.Errorf("left out: %v", err) })
				require.NoError(t, err)
				if n == 0 {
					return ""
				}
				return deadlineField.ReplaceAllString(out.String(), "")
			},
		}
		for name, show := range commands {
			must.Save(t, repo, stayOfManyKeys())
			whole := show()
			require.Contains(t, whole, "hello")
			require.NoError(t, stays.Remove(ctx, "a"))
			for range testbed.Scale(50, 300) {
				require.NoError(t, repo.Save(ctx, stayOfManyKeys(), automap.TTL(3*time.Millisecond)))
				for shown := show(); shown != ""; shown = show() {
					require.Equal(t, whole, shown, name)
				}
			}
		}
	})
}

func TestTheCommandFindsNoFaultInAnObjectAtItsDeadline(t *testing.T) {
	sweeping(t, func(t *testing.T, b backend.Backend) {
		ctx, repo := t.Context(), must.Open[Hotel](t, b, named)
		hotels, err := admin.Database{Backend: b, AllowEmpty: true}.Collection("x")
		require.NoError(t, err)
		for range testbed.Scale(50, 300) {
			h := &Hotel{ID: "a", Code: "c", Rooms: automap.List[*Room]{room("1", room("2"))}}
			require.NoError(t, repo.Save(ctx, h, automap.TTL(3*time.Millisecond)))
			for objects := 1; objects > 0; {
				objects, err = hotels.Check(ctx, false, func(f *admin.Finding) error {
					// The index entry of an object that has expired is left behind by design.
					if f.Problem == admin.DeadEntry {
						return nil
					}
					return f
				})
				require.NoError(t, err)
			}
		}
	})
}
