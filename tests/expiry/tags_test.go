package expiry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// withAndWithoutCache runs a test twice on each setup, since a cache changes what a Save compares against.
func withAndWithoutCache[T any](t *testing.T, test func(*testing.T, *testbed.Bed, *automap.Repository[T])) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		test(t, bed, must.Open[T](t, bed.Backend, named))
		bed.Reset()
		t.Run("cache", func(t *testing.T) {
			test(t, bed, must.Open[T](t, bed.Backend, named, automap.WithCache(automap.CacheConfig{})))
		})
	})
}

func TestExpiresTag(t *testing.T) {
	type Ticket struct {
		automap.Root
		ID     string
		Note   string
		Issued *time.Time `automap:"expires=2h"`
		Log    automap.AppendList[string]
	}
	withAndWithoutCache(t, func(t *testing.T, bed *testbed.Bed, repo *automap.Repository[Ticket]) {
		issued, override := inHours(0), inHours(9)
		ticket := &Ticket{ID: "a", Issued: new(issued), Log: automap.AppendListOf("new")}
		saved := func(options ...automap.Option) time.Time {
			require.NoError(t, repo.Save(t.Context(), ticket, options...))
			return deadline(t, bed, repo)
		}
		assert.Equal(t, issued.Add(2*time.Hour), saved())
		*ticket.Issued = issued.Add(time.Hour)
		assert.Equal(t, issued.Add(3*time.Hour), saved())
		assert.Equal(t, override, saved(automap.ExpireAt(override)))
		ticket.Note = "edited"
		assert.Equal(t, override, saved(), "the time has not changed")
		ticket.Issued = nil
		assert.Zero(t, saved())
		require.NoError(t, testbed.ErrOf(repo.Update(t.Context(), "a", func(t *Ticket) error { t.Issued = new(inHours(-3)); return nil })))
		assert.Empty(t, bed.Dump())
	})
}

func TestExpiresTagSlidesWithUpdated(t *testing.T) {
	type Session struct {
		automap.Root
		ID   string
		Seen time.Time `automap:"updated,expires=1h"`
		Log  automap.AppendList[string]
	}
	withAndWithoutCache(t, func(t *testing.T, bed *testbed.Bed, repo *automap.Repository[Session]) {
		s := &Session{ID: "a"}
		for range 3 {
			time.Sleep(2 * time.Millisecond)
			start := time.Now()
			s.Log.Add("seen")
			require.NoError(t, repo.Save(t.Context(), s))
			assert.WithinRange(t, s.Seen, start, time.Now())
			assert.Equal(t, s.Seen.Add(time.Hour).UnixMilli(), deadline(t, bed, repo).UnixMilli())
		}
		n, err := s.Log.Len(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 3, n)
	})
}

func TestCreatedAndUpdatedTags(t *testing.T) {
	type Post struct {
		automap.Root
		ID      string
		Lines   automap.List[string]
		Created time.Time  `automap:"created,index"`
		Updated *time.Time `automap:"updated,index"`
	}
	withAndWithoutCache(t, func(t *testing.T, _ *testbed.Bed, repo *automap.Repository[Post]) {
		ctx, start := t.Context(), time.Now()
		// save also checks that the stored times, and their index entries, are those in the caller's object.
		save := func(p *Post, write func() error) (created, updated time.Time) {
			t.Helper()
			require.NoError(t, write())
			for field, at := range map[string]time.Time{"Created": p.Created, "Updated": *p.Updated} {
				found, err := repo.FetchBy(ctx, field, at)
				require.NoError(t, err, field)
				require.Equal(t, p.Rev(), found.Rev())
			}
			return p.Created, *p.Updated
		}
		p := &Post{ID: "a"}
		write := func() error { return repo.Save(ctx, p) }
		born, first := save(p, write)
		assert.WithinRange(t, born, start, time.Now())
		assert.Equal(t, born, first)

		_, updated := save(p, write)
		assert.Equal(t, first, updated, "nothing changed")

		stale := *p
		p.Lines = append(p.Lines, "line")
		created, updated := save(p, write)
		assert.Equal(t, born, created)
		assert.True(t, updated.After(first))

		stale.Lines = append(stale.Lines, "lost")
		require.ErrorIs(t, repo.Save(ctx, &stale), automap.ErrConflict)
		assert.Equal(t, first, *stale.Updated)
		taken := &Post{ID: "a"}
		require.ErrorIs(t, repo.Save(ctx, taken), automap.ErrExists)
		assert.Zero(t, taken.Created)
		assert.Nil(t, taken.Updated)

		created, replaced := save(taken, func() error { return repo.Replace(ctx, taken) })
		assert.Equal(t, born, created)
		assert.True(t, replaced.After(updated))

		p = &Post{ID: "b", Created: inHours(-100)}
		want := p.Created
		created, _ = save(p, write)
		assert.Equal(t, want, created, "the caller set it")
	})
}
