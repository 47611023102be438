package txn

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

func TestVerdictOnALostWrite(t *testing.T) {
	token, base, other := rev(20), rev(0), rev(1)
	// A history is the revs that an object remembers, newest first. A full one has forgotten older revs.
	history := func(revs ...string) layout.Meta { return layout.Meta{Rev: revs[0], Revs: strings.Join(revs, "")} }
	full := history(slices.Repeat([]string{other}, layout.History)...)
	fenced := history(other, base)
	fenced.Fence = "moved"
	at := func(mode Mode, rev string) Change {
		return Change{Mode: mode, Base: layout.Meta{Rev: rev}, Ops: make([]backend.Op, 1)}
	}
	idempotent := at(Delete, "")
	idempotent.Idempotent = true
	for _, row := range []struct {
		name   string
		change Change
		exists bool
		now    layout.Meta
		want   verdict
	}{
		{"a change that only checks", Change{Base: layout.Meta{Rev: base}}, true, history(base), unknowable},

		{"update: the token is the rev", at(Update, base), true, history(token, base), applied},
		{"update: a later write has followed it", at(Update, base), true, history(other, token, base), applied},
		{"update: the rev is still the base", at(Update, base), true, history(base), notYet},
		{"update: a rival has followed the base", at(Update, base), true, history(other, base), overtaken},
		{"update: the base is forgotten", at(Update, base), true, full, unknowable},
		{"update: the object is gone", at(Update, base), false, layout.Meta{}, unknowable},
		{"update: the object was created anew", at(Update, base), true, history(other), unknowable},
		{"update without a rev: there is still none", at(Update, ""), true, layout.Meta{}, notYet},
		{"update without a rev: a rival has given one", at(Update, ""), true, history(other), overtaken},
		{"update without a rev: many rivals", at(Update, ""), true, full, unknowable},

		{"create: the token is there", at(Create, ""), true, history(token), applied},
		{"create: there is no object", at(Create, ""), false, layout.Meta{}, notCreated},
		{"create: another object has the id", at(Create, ""), true, history(other), notCreated},
		{"create: the first revs are forgotten", at(Create, ""), true, full, unknowable},

		{"delete: the tombstone has the token", at(Delete, base), false, layout.Meta{Deleted: token + "{}"}, applied},
		{"delete: the tombstone has another", at(Delete, base), false, layout.Meta{Deleted: other + "{}"}, gone},
		{"delete: the object is gone", at(Delete, base), false, layout.Meta{}, gone},
		{"delete: the rev is still the base", at(Delete, base), true, history(base), notYet},
		{"delete: a rival has followed the base", at(Delete, base), true, history(other, base), overtaken},
		{"delete: the object was created anew", at(Delete, base), true, history(other), gone},
		{"delete: the base is forgotten", at(Delete, base), true, full, unknowable},
		{"delete without a rev: changed, or created anew", at(Delete, ""), true, history(other), unknowable},
		{"the same, by a call that deletes whatever is there", idempotent, true, history(other), overtaken},

		{"item: the token is there", at(ItemUpdate, base), true, history(other, token, base), applied},
		{"item: only other items have changed", at(ItemUpdate, base), true, history(other, base), notYet},
		{"item: the fence has moved", at(ItemUpdate, base), true, fenced, overtaken},
		{"item: the base is forgotten", at(ItemUpdate, base), true, full, unknowable},
	} {
		t.Run(row.name, func(t *testing.T) {
			now := &object.Head{RootType: backend.TypeNone, Meta: row.now}
			if row.exists {
				now.RootType = backend.TypeString
			}
			assert.Equal(t, row.want, row.change.judge(token, now))
		})
	}
}

var errBroken = errors.New("the connection broke")

// lose makes the next write fail with no reply, after the rival's ops. It returns where the plan is kept.
func (b *bench) lose(applied bool, rival ...backend.Op) *backend.WritePlan {
	var lost backend.WritePlan
	b.faults = append(b.faults, func(plan backend.WritePlan) (backend.WriteResult, error) {
		lost = plan
		if applied {
			_, err := b.Backend.Write(b.t.Context(), plan)
			require.NoError(b.t, err)
		}
		b.rival(rival...)
		return backend.WriteResult{}, errBroken
	})
	return &lost
}

func TestWhatFollowsFromAVerdict(t *testing.T) {
	update := func(c *Change) { c.RequireRev("") }
	create := func(c *Change) { c.Mode, c.Base = Create, layout.Meta{}; c.RequireVacant(nil) }
	item := func(c *Change) { c.Mode = ItemUpdate; c.Require(ContentChanged, c.Base.Unchanged(root, layout.Fence)) }
	assign := func(c *Change) { update(c); c.Overwritten = append(c.Overwritten, loadedCounter()) }
	guarded := func(c *Change) { update(c); c.Require(ContentChanged, layout.Op(backend.Equals, root, "old")) }
	remove := []backend.Op{layout.Op(backend.Unlink, root), layout.Op(backend.Unlink, meta)}
	overtake := []backend.Op{layout.Op(backend.HSet, meta, layout.Rev, rev(1), layout.Revs, rev(1)+rev(0))}
	counter := func(n string) []backend.Op { return []backend.Op{layout.Op(backend.Set, root+":hits", n)} }
	for _, row := range []struct {
		name string
		// before is written before the commit, and rival as its write is lost.
		before, rival []backend.Op
		shape         func(*Change)
		arrives       bool
		want          error
		stored        string
		writes        int
		// fencedOut says that the lost copy must fail if it arrives when its own guards hold again.
		fencedOut bool
	}{
		{name: "applied: nil", shape: update, arrives: true, stored: "new", writes: 1},
		{name: "not yet: sent again", shape: update, stored: "new", writes: 2},
		{name: "overtaken: a conflict", rival: overtake, shape: update, want: ErrChanged, stored: "old", writes: 1},
		{name: "unknowable: unknown", rival: remove, shape: update, arrives: true, want: fault.ErrOutcomeUnknown, writes: 1},
		{name: "not created: unknown, and not sent again", before: remove, shape: create, want: fault.ErrOutcomeUnknown, writes: 1},
		{name: "the second copy is refused: that guard's error", rival: []backend.Op{layout.Op(backend.Set, root, "by hand")}, shape: guarded, want: ErrChanged, stored: "by hand", writes: 2},
		{name: "the second copy is refused by a digest: fenced out first", before: counter("1"), rival: counter("2"), shape: assign, want: errFieldChanged, stored: "old", writes: 3, fencedOut: true},
		{name: "an item's write is fenced out, and not sent again", shape: item, want: ErrChanged, stored: "old", writes: 2, fencedOut: true},
		{name: "a blind write: unknown", shape: func(c *Change) { c.Mode = Blind }, arrives: true, want: fault.ErrOutcomeUnknown, stored: "new", writes: 1},
	} {
		t.Run(row.name, func(t *testing.T) {
			b := newBench(t)
			b.rival(row.before...)
			lost := b.lose(row.arrives, row.rival...)
			_, err := b.commit(func(c *Change, _ int) { row.shape(c) })
			require.ErrorIs(t, err, row.want)
			assert.Equal(t, row.stored, b.stored())
			assert.Equal(t, row.writes, b.writes)
			if row.fencedOut {
				b.rival(row.before...)
				result, err := b.Write(t.Context(), *lost)
				require.NoError(t, err)
				assert.NotNil(t, result.Failed, "the lost copy was applied after the caller was told otherwise")
			}
		})
	}
}

func TestALostWriteIsDraftedAgainAfterARivalThatOnlyAddedMarkers(t *testing.T) {
	b, base := newBench(t), rev(0)
	successor := layout.Meta{Rev: base}.Successor()
	b.lose(false, layout.Op(backend.HSet, meta, layout.Rev, successor, layout.Revs, successor+base))
	_, err := b.commit(func(c *Change, _ int) {
		c.Base.Rev, c.Rebase = base, func(*session.Session) error { base = successor; return nil }
		c.RequireRev("")
	})
	require.NoError(t, err)
	assert.Equal(t, "new", b.stored())
}

func TestAnAppliedWriteWhoseReplyIsLostIsNotReplicated(t *testing.T) {
	b := newBench(t)
	b.session.Replicated = true
	b.lose(true)
	_, err := b.commit(func(c *Change, _ int) { c.RequireRev("") })
	require.ErrorIs(t, err, backend.ErrNotReplicated)
	assert.Equal(t, "new", b.stored())
}

func TestAnObjectThatIsGoneProvesOnlyAnIdempotentDelete(t *testing.T) {
	for idempotent, want := range map[bool]error{true: nil, false: fault.ErrOutcomeUnknown} {
		b := newBench(t)
		b.lose(true)
		c := b.update()
		c.Mode, c.Idempotent, c.Ops = Delete, idempotent, object.Unlinks([]string{root, meta})
		assert.ErrorIs(t, Commit(b.session, c), want)
	}
}

func TestAPendingCreateIsSentAgainByTheNextCall(t *testing.T) {
	b := newBench(t)
	b.rival(object.Unlinks([]string{root, meta})...)
	b.lose(false)
	baseline, updated := &field.Baseline{}, 0
	_, err := b.commit(func(c *Change, _ int) {
		c.Mode, c.Baseline, c.OnApplied = Create, baseline, func(*session.Session) { updated++ }
		c.RequireVacant(nil)
	})
	require.ErrorIs(t, err, fault.ErrOutcomeUnknown)
	require.Zero(t, updated)

	copied := *baseline
	done, err := SettlePending(b.session, &copied, &Call{})
	require.NoError(t, err)
	require.Nil(t, done, "a copy of the object does not own the write")

	done, err = SettlePending(b.session, baseline, &Call{Objects: []*field.Baseline{baseline}})
	require.NoError(t, err)
	assert.NotNil(t, done)
	assert.Equal(t, "new", b.stored())
	assert.Equal(t, 1, updated)
	assert.Nil(t, baseline.Pending)
}
