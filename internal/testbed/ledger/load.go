package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed/must"
)

const (
	writers = 4
	// patience bounds every wait. It only matters when something is broken.
	patience = time.Minute
)

// Open returns a repository of books. It uses hash tags, so any store will do.
func Open(t testing.TB, b backend.Backend, options ...automap.RepoOption) *automap.Repository[Book] {
	t.Helper()
	return must.Open[Book](t, b, append(options, automap.WithHashTags())...)
}

// Create stores n books, each with one write, and returns their ids.
func Create(t testing.TB, repo *automap.Repository[Book], n int) []string {
	t.Helper()
	ids := make([]string, n)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
		book := &Book{ID: ids[i]}
		book.Write("first")
		require.NoError(t, repo.Save(t.Context(), book))
	}
	return ids
}

// Key returns the root key of a book.
func Key(id string) string { return "book:{" + id + "}" }

// Load is goroutines that write and read some books until they are stopped. A torn read fails the test.
type Load struct {
	// IDs names the books.
	IDs []string

	t       testing.TB
	repo    *automap.Repository[Book]
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	outcomes map[string]error // by tag
	acked    map[string]int   // by id
	errs     []error
}

// Start creates n books and puts them under load.
func Start(t testing.TB, repo *automap.Repository[Book], n int) *Load {
	t.Helper()
	l := &Load{IDs: Create(t, repo, n), t: t, repo: repo, outcomes: map[string]error{}, acked: map[string]int{}}
	var going context.Context
	going, l.stop = context.WithCancel(t.Context())
	for w := range writers {
		l.running.Go(func() {
			for i := 0; going.Err() == nil; i++ {
				l.step(l.IDs[(w+i)%n], fmt.Sprintf("%d-%d", w, i))
			}
		})
	}
	t.Cleanup(func() { _ = l.Stop() })
	return l
}

func (l *Load) step(id, tag string) {
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	_, writeErr := l.repo.Update(ctx, id, func(b *Book) error {
		assert.NoError(l.t, b.Check())
		b.Write(tag)
		return nil
	})
	book, readErr := l.repo.Fetch(ctx, id, automap.With("log"))
	if readErr == nil {
		assert.NoError(l.t, book.Check())
	}
	err := errors.Join(writeErr, readErr)
	for _, class := range []error{automap.ErrCorrupt, automap.ErrNotFound, automap.ErrInvalid} {
		assert.NotErrorIs(l.t, err, class)
	}
	if err != nil {
		// A server that is down fails each call at once, and needs the processor to come back.
		time.Sleep(5 * time.Millisecond)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes[tag] = writeErr
	if writeErr == nil {
		l.acked[id]++
	}
	if err != nil {
		l.errs = append(l.errs, err)
	}
}

// Progress returns once each book has had n more acknowledged writes.
func (l *Load) Progress(n int) {
	l.t.Helper()
	l.mu.Lock()
	clear(l.acked)
	l.mu.Unlock()
	require.EventuallyWithT(l.t, func(t *assert.CollectT) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, id := range l.IDs {
			assert.GreaterOrEqual(t, l.acked[id], n, "book %s; the last errors: %v", id, l.errs[max(len(l.errs)-3, 0):])
		}
	}, patience, 2*time.Millisecond)
}

// AwaitError returns once a call has failed, since the last call of AwaitError, with an error that contains text.
func (l *Load) AwaitError(text string) {
	l.t.Helper()
	require.EventuallyWithT(l.t, func(t *assert.CollectT) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if assert.ErrorContains(t, errors.Join(l.errs...), text) {
			l.errs = nil
		}
	}, patience, 2*time.Millisecond)
}

// Stop lets the calls in flight end. It returns the errors of all calls since the last AwaitError.
func (l *Load) Stop() error {
	l.stop()
	l.running.Wait()
	return errors.Join(l.errs...)
}

// Verify stops the load, and checks that each book is whole and indexed, that each acknowledged write is stored once,
// that no failed one is, and that none is stored twice.
func (l *Load) Verify() {
	l.t.Helper()
	stored := l.verify()
	for tag, err := range l.outcomes {
		if err == nil {
			require.True(l.t, stored[tag], "the acknowledged write %s is lost", tag)
		}
	}
}

// VerifyLossy is Verify for a deployment that may lose acknowledged writes.
func (l *Load) VerifyLossy() {
	l.t.Helper()
	l.verify()
}

func (l *Load) verify() (stored map[string]bool) {
	l.t.Helper()
	_ = l.Stop()
	stored = map[string]bool{}
	for _, id := range l.IDs {
		book, err := l.repo.Fetch(l.t.Context(), id, automap.With("log"))
		require.NoError(l.t, err)
		require.NoError(l.t, book.Check())
		for _, tag := range book.Log.Items()[1:] {
			require.False(l.t, stored[tag], "the write %s is stored twice", tag)
			stored[tag] = true
			if err := l.outcomes[tag]; err != nil && !errors.Is(err, automap.ErrNotReplicated) {
				require.ErrorIs(l.t, err, automap.ErrOutcomeUnknown, "the failed write %s is stored", tag)
			}
		}
	}
	indexed, err := l.repo.Count(l.t.Context(), automap.Query{Field: "count"})
	require.NoError(l.t, err)
	require.Equal(l.t, len(l.IDs), indexed, "books in the index")
	return stored
}
