package hot_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type Board struct {
	automap.Root
	ID      string                `json:"id"`
	Count   int                   `json:"count"`
	Columns automap.List[*Column] `json:"columns"`
}

type Column struct {
	ID    string             `json:"id"`
	Count int                `json:"count"`
	Cards automap.List[Card] `json:"cards"`
}

type Card struct {
	ID string `json:"id"`
}

type Boards = automap.Repository[Board]

func newBoard(columns int) *Board {
	b := &Board{ID: "b"}
	for range columns {
		addColumn(b)
	}
	return b
}

// addColumn adds a nested list, whose key no reader knows yet.
func addColumn(b *Board) {
	b.Columns = append(b.Columns, &Column{ID: strconv.Itoa(len(b.Columns)), Cards: automap.List[Card]{{ID: "c"}}})
}

func countUp(b *Board) error {
	b.Count++
	return nil
}

func countUpColumn(ctx context.Context, repo *Boards, column string) error {
	_, err := automap.UpdateItem(ctx, repo, automap.Path{"b", "columns", column}, func(c *Column) error {
		c.Count++
		return nil
	})
	return err
}

// race makes one call lose every race that it can lose. After each request of that call it lets a rival write, unless
// something holds the rival back.
type race struct {
	backend.Backend
	// written gets a signal for each write of the rival's, if the unlucky call is waiting for one.
	written chan struct{}
}

func newRace(b backend.Backend) *race { return &race{b, make(chan struct{})} }

type unluckyKey struct{}

// unlucky returns the context for the call that loses. It ends the call if that starves.
func unlucky(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), unluckyKey{}, true), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func (r *race) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	defer r.yield(ctx)
	return r.Backend.Read(ctx, plans...)
}

func (r *race) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	defer r.yield(ctx)
	return r.Backend.Write(ctx, plan)
}

func (r *race) yield(ctx context.Context) {
	// The first signal may be that of a write which was applied before the request.
	for i := 0; i < 2 && ctx.Value(unluckyKey{}) != nil; i++ {
		select {
		case <-r.written:
		case <-time.After(10 * time.Millisecond):
			return
		}
	}
}

// rival repeats write until the object is gone or stop is called. stop returns how many writes were applied.
func (r *race) rival(t *testing.T, write func(context.Context) error) (stop func() int) {
	var running sync.WaitGroup
	stopped, applied := make(chan struct{}), 0
	running.Go(func() {
		for {
			err := write(t.Context())
			if errors.Is(err, automap.ErrNotFound) || !errors.Is(err, automap.ErrConflict) && !assert.NoError(t, err) {
				return
			}
			if err == nil {
				applied++
			}
			select {
			case r.written <- struct{}{}:
			case <-time.After(time.Millisecond):
			case <-stopped:
				return
			}
		}
	})
	return func() int {
		close(stopped)
		running.Wait()
		return applied
	}
}

// rivals are the kinds of steady writer, by name. Each returns the function that makes one write.
var rivals = map[string]func(*Boards) func(context.Context) error{
	"UpdateItem": func(repo *Boards) func(context.Context) error {
		return func(ctx context.Context) error { return countUpColumn(ctx, repo, "0") }
	},
	"Saves that add lists": saving(addColumn),
	"Saves of the root":    saving(func(b *Board) { b.Count += 1000 }),
}

// saving returns a rival that keeps its copy from one Save to the next.
func saving(edit func(*Board)) func(*Boards) func(context.Context) error {
	return func(repo *Boards) func(context.Context) error {
		var b *Board
		return func(ctx context.Context) (err error) {
			if b == nil {
				if b, err = repo.Fetch(ctx, "b"); err != nil {
					return err
				}
			}
			edit(b)
			if err = repo.Save(ctx, b); err != nil {
				b = nil
			}
			return err
		}
	}
}
