package txn

import (
	"cmp"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// never is a guard that always fails.
var never = layout.Op(backend.Equals, root, "something else")

// manifestOf returns the write of a manifest that counts, and lists one name.
func manifestOf(name string) []backend.Op {
	return []backend.Op{layout.Op(backend.HSet, meta, layout.Manifest, rev(0), layout.ListedField(name), "1")}
}

func TestEachReasonLeadsToItsReaction(t *testing.T) {
	errStep := errors.New("the step failed")
	atRev := func(_ *bench, c *Change, _ int) { c.RequireRev("") }
	always := func(reason Reason) func(*bench, *Change, int) {
		return func(_ *bench, c *Change, _ int) { c.Require(reason, never) }
	}
	successor := layout.Meta{Rev: rev(0)}.Successor()
	diff := &graph.Diff{}
	rows := []struct {
		name   string
		reason Reason
		// rival is written before the commit.
		rival []backend.Op
		shape func(b *bench, c *Change, draft int)
		// want is the commit's error. If it is nil, the second draft must be applied.
		want error
	}{
		{"the root is gone", rootGone, []backend.Op{layout.Op(backend.Unlink, root)}, atRev, fault.ErrNotFound},
		{"the root has the wrong type", rootGone, []backend.Op{layout.Op(backend.Unlink, root), layout.Op(backend.RPush, root, "x")}, atRev, fault.ErrCorrupt},
		{"a key was evicted", evicted, manifestOf("list"), func(b *bench, c *Change, _ int) {
			b.evicts()
			c.RequireRev("")
			c.Require(ContentChanged, layout.Op(backend.HLenIs, root+":list", "0"))
		}, fault.ErrNotFound},
		{"the id is being loaded", loading, []backend.Op{layout.Op(backend.Set, layout.LoadLease(root), "token")}, func(_ *bench, c *Change, _ int) { c.Mode = Create }, nil},
		{"the id is taken", idTaken, nil, func(_ *bench, c *Change, _ int) { c.Mode = Create; c.RequireVacant(nil) }, fault.ErrExists},
		{"the rev has moved", revMoved, []backend.Op{layout.Op(backend.HSet, meta, layout.Rev, rev(1))}, atRev, ErrChanged},
		{"markers were added, and the change cannot rebase", revMoved, []backend.Op{layout.Op(backend.HSet, meta, layout.Rev, successor)}, atRev, ErrChanged},
		{"a value has changed", ContentChanged, nil, always(ContentChanged), ErrChanged},
		{"a loaded field has changed", fieldChanged, nil, func(_ *bench, c *Change, _ int) { c.Overwritten = append(c.Overwritten, loadedCounter()) }, errFieldChanged},
		{"a marker is missing", Unmarked, nil, always(Unmarked), ErrUnmarked},
		{"a condition fails", ConditionFailed, nil, always(ConditionFailed), ErrCondition},
		{"a marker is missing, and the change can mend that", markerMissing, nil, func(b *bench, c *Change, _ int) {
			c.Mend = func() error { b.rival(layout.Op(backend.Set, "marker", "")); return nil }
			c.Require(Unmarked, layout.Exists("marker"))
		}, nil},
		{"a counter is out of its bounds", OutOfBounds, []backend.Op{layout.Op(backend.Set, root+":hits", "7")}, func(_ *bench, c *Change, _ int) {
			c.Explain = func(n int64) error { return map[int64]error{7: errStep}[n] }
			c.Require(OutOfBounds, layout.Op(backend.Between, root+":hits", "0", "1"))
		}, errStep},
		{"the lease is lost", LeaseLost, nil, func(_ *bench, c *Change, draft int) {
			if draft == 1 {
				c.Require(LeaseLost, never)
			}
		}, nil},
		{"a key is about to expire", expiring, nil, func(b *bench, c *Change, draft int) {
			if draft == 1 {
				b.faults = append(b.faults, func(backend.WritePlan) (backend.WriteResult, error) {
					return backend.WriteResult{Failed: &backend.FailedGuard{}}, nil
				})
			}
			c.RequireAlive(root)
		}, nil},
		{"an assumption is wrong", assumptionWrong, nil, func(_ *bench, c *Change, _ int) {
			if !diff.ReadFirst {
				c.Assume(diff, &graph.Draft{Assumptions: []backend.Op{never}})
			}
		}, nil},
		{"an assumption that was read is wrong", ContentChanged, nil, func(_ *bench, c *Change, _ int) {
			c.Assume(&graph.Diff{ReadFirst: true}, &graph.Draft{Assumptions: []backend.Op{never}})
		}, ErrChanged},
		{"markers were added", markersAdded, []backend.Op{layout.Op(backend.HSet, meta, layout.Rev, successor)}, func(b *bench, c *Change, _ int) {
			// The rebase leaves a note in the store, from which the next draft takes its rev.
			c.Base.Rev = cmp.Or(b.Dump()["note"].String, c.Base.Rev)
			c.Rebase = func(*session.Session) error { b.rival(layout.Op(backend.Set, "note", successor)); return nil }
			c.RequireRev("")
		}, nil},
		{"markers were added, and the rebase fails", markersAdded, []backend.Op{layout.Op(backend.HSet, meta, layout.Rev, successor)}, func(_ *bench, c *Change, _ int) {
			c.Rebase = func(*session.Session) error { return errStep }
			c.RequireRev("")
		}, errStep},
		{"keys were left behind", leftovers, []backend.Op{layout.Op(backend.Unlink, root)}, func(b *bench, c *Change, _ int) {
			c.Mode, c.ClearLeftovers = Create, func(*session.Session) error { b.rival(layout.Op(backend.Unlink, meta)); return nil }
			c.RequireVacant(nil)
		}, nil},
		{"the fence has moved", fenceMoved, []backend.Op{layout.Op(backend.Set, root+":hits", "1"), layout.Op(backend.HSet, meta, layout.Fence, "moved")}, func(_ *bench, c *Change, _ int) {
			c.Overwritten = append(c.Overwritten, loadedCounter())
		}, nil},
		{"a field that moves has changed", movedFieldChanged, nil, func(_ *bench, c *Change, _ int) {
			counter := loadedCounter()
			c.Assume(&graph.Diff{}, &graph.Draft{Removed: []*field.Observation{counter}, Fills: map[layout.Kind]bool{counter.Field.Kind: true}})
		}, errFieldChanged},
	}
	covered := map[Reason]bool{}
	for _, row := range rows {
		covered[row.reason] = true
		t.Run(row.name, func(t *testing.T) {
			b := newBench(t)
			b.rival(row.rival...)
			before := b.Dump()
			drafts, err := b.commit(func(c *Change, draft int) {
				require.LessOrEqual(t, draft, 2, "the reaction has not removed the cause")
				row.shape(b, c, draft)
			})
			if row.want == nil {
				require.NoError(t, err)
				assert.Equal(t, "new", b.stored())
				assert.Equal(t, 2, drafts)
				assert.Equal(t, 1, b.session.Retries)
				return
			}
			require.ErrorIs(t, fault.Classify(err), row.want)
			assert.Equal(t, before, b.Dump())
			assert.Equal(t, 1, drafts)
		})
	}
	for reason, reaction := range reactions {
		assert.True(t, covered[Reason(reason)], "reason %d has no test", reason)
		assert.Error(t, reaction.result, "reason %d has no row, so its refusal would pass for success", reason)
	}
}

func TestAWriteThatIsTooLargeIsNotSent(t *testing.T) {
	b := newBench(t)
	c := &Change{Mode: Blind, Objects: b.objects, Key: root, Ops: []backend.Op{layout.Op(backend.HDel, meta, make([]string, 1_100_000)...)}}
	err := Commit(b.session, c)
	require.ErrorIs(t, err, fault.ErrTooLarge)
	require.ErrorIs(t, err, backend.ErrNotApplied)
	require.Zero(t, b.writes)

	c.Unlimited = true
	require.NoError(t, Commit(b.session, c))
	assert.Equal(t, 1, b.writes)
}

func TestARefusalIsTracedToItsChange(t *testing.T) {
	b := newBench(t)
	first, second := b.update(), &Change{Objects: b.objects, Key: "thing:b"}
	first.RequireRev("")
	first.Write(nil, rev(1), 0)
	second.RequireRoot()
	err := Commit(b.session, first, second)
	require.ErrorIs(t, err, fault.ErrNotFound)
	assert.Equal(t, "thing:b", fault.Locate(err).Key)
	assert.Equal(t, rev(0), b.Dump()[meta].Hash[layout.Rev])
}
