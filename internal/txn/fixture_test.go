package txn

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

const (
	root = "thing:a"
	meta = root + "::meta"
)

// rev returns the nth of some revs that have nothing in common.
func rev(n int) string { return strings.Repeat(string(rune('A'+n)), layout.TokenSize) }

// bench is a memory store with one object in it, at rev(0), and a session on that store.
type bench struct {
	*memory.Backend
	t       *testing.T
	session *session.Session
	objects *object.Collection
	// faults has one entry for each coming write, which takes its place.
	faults []func(backend.WritePlan) (backend.WriteResult, error)
	writes int
}

func newBench(t *testing.T) *bench {
	b := &bench{Backend: memory.New(), t: t}
	driver, err := session.NewDriver(b)
	require.NoError(t, err)
	b.session, b.objects = driver.Begin(t.Context()), &object.Collection{Driver: driver}
	b.rival(layout.Op(backend.Set, root, "old"), layout.Op(backend.HSet, meta, layout.Rev, rev(0), layout.Revs, rev(0)))
	return b
}

// evicts puts the collection under WithEviction, though a lost object stays as it is.
func (b *bench) evicts() {
	var err error
	b.objects.Keys, err = layout.NewCollection("", "thing", layout.HashTags{})
	require.NoError(b.t, err)
	b.objects.Evicts, b.objects.Discard = true, func(*session.Session, string, string) error { return nil }
}

// rival writes to the store as another client would.
func (b *bench) rival(ops ...backend.Op) {
	_, err := b.Backend.Write(b.t.Context(), backend.WritePlan{Ops: ops})
	require.NoError(b.t, err)
}

func (b *bench) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	b.writes++
	if len(b.faults) == 0 {
		return b.Backend.Write(ctx, plan)
	}
	fault := b.faults[0]
	b.faults = b.faults[1:]
	return fault(plan)
}

// stored returns the text of the root, or "" if it is gone.
func (b *bench) stored() string { return b.Dump()[root].String }

// update returns a change that is drafted from rev(0), and has no guard yet.
func (b *bench) update() *Change {
	return &Change{Objects: b.objects, ID: "a", Key: root, Base: layout.Meta{Rev: rev(0), Revs: rev(0)}}
}

// commit commits a change that stores "new" in the root. For each draft, which it counts from 1, shape adds the guards.
func (b *bench) commit(shape func(c *Change, draft int)) (drafts int, err error) {
	err = Commit(b.session, drafterFunc(func(token string) *Change {
		drafts++
		c := b.update()
		shape(c, drafts)
		c.Write([]backend.Op{layout.Op(backend.Set, root, "new")}, token, 0)
		return c
	}))
	return drafts, err
}

type drafterFunc func(token string) *Change

func (f drafterFunc) Draft(_ *session.Session, token string) (*Change, error) { return f(token), nil }

// loadedCounter returns what an object knows of a counter that was 1 when it loaded it.
func loadedCounter() *field.Observation {
	counter := &model.Field{Label: "Thing.Hits", Kind: layout.KindNamed("Counter")}
	return &field.Observation{Key: root + ":hits", Field: counter, Pieces: []backend.Reply{{backend.Text("1")}}}
}
