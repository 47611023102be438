package soak_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	failure "github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/testbed"
)

// plant is a broken Write, built on a store that works.
type plant func(context.Context, backend.Backend, backend.WritePlan) (backend.WriteResult, error)

type planted struct {
	backend.Backend
	write plant
}

func (p planted) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	return p.write(ctx, p.Backend, plan)
}

// choice picks ops of a plan.
type choice func(backend.Op) bool

func opsOn(kind backend.Kind, keyPart string) choice {
	return func(op backend.Op) bool { return op.Kind == kind && strings.Contains(op.Key, keyPart) }
}

// dropping leaves out the chosen guards and ops. Others that do nothing take their places, so that the replies line up.
func dropping(chosen choice) plant {
	neutral := func(ops []backend.Op, kind backend.Kind) []backend.Op {
		ops = slices.Clone(ops)
		for i, op := range ops {
			if chosen(op) {
				ops[i] = backend.Op{Kind: kind, Key: "nothing", Args: []string{"nothing"}}
			}
		}
		return ops
	}
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		return b.Write(ctx, backend.WritePlan{Guards: neutral(plan.Guards, backend.HAbsent), Ops: neutral(plan.Ops, backend.HDel)})
	}
}

// only breaks the plans that have a chosen op.
func only(chosen choice, broken plant) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		if !slices.ContainsFunc(plan.Ops, chosen) {
			return b.Write(ctx, plan)
		}
		return broken(ctx, b, plan)
	}
}

func twice(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	result, err := b.Write(ctx, plan)
	_, _ = b.Write(ctx, plan)
	return result, err
}

// reposting applies a plan, and then its ops again without the guards, which would refuse a second copy.
func reposting(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	result, err := b.Write(ctx, plan)
	if result.Failed == nil {
		_, _ = b.Write(ctx, backend.WritePlan{Ops: plan.Ops})
	}
	return result, err
}

func denying(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	_, _ = b.Write(ctx, plan)
	return backend.WriteResult{}, backend.NotApplied(errors.New("planted"))
}

// blamingLoad refuses a write with an error that passes for one of the load, which FailOpen does not tolerate.
func blamingLoad(context.Context, backend.Backend, backend.WritePlan) (backend.WriteResult, error) {
	return backend.WriteResult{}, backend.NotApplied(failure.Callback{Err: errors.New("planted")})
}

// failOpenCreates breaks the plans that store a load under FailOpen.
func failOpenCreates(broken plant) plant {
	creates := guardedBy(opsOn(backend.Equals, loadSuffix), only(opsOn(backend.Set, ""), broken))
	return inCalls(func(call string) bool { return call == failOpenCall }, creates)
}

// inCalls breaks the plans of the calls whose names are chosen.
func inCalls(chosen func(call string) bool, broken plant) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		if !chosen(troubleOf(ctx).call) {
			return b.Write(ctx, plan)
		}
		return broken(ctx, b, plan)
	}
}

// slides breaks the plans of a slide and of Touch.
func slides(broken plant) plant { return guardedBy(opsOn(backend.ExpiresWithin, ""), broken) }

// guardedBy breaks the plans that have a chosen guard.
func guardedBy(chosen choice, broken plant) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		if !slices.ContainsFunc(plan.Guards, chosen) {
			return b.Write(ctx, plan)
		}
		return broken(ctx, b, plan)
	}
}

// oncePerCall breaks only the first plan of each call. It is for a fault that makes a call try again: if every attempt
// met it, the call would go on for many seconds, and its round would not be judged until then.
func oncePerCall(broken plant) plant {
	var met sync.Map
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		if _, again := met.LoadOrStore(ctx.Value(troubleKey{}), true); again {
			return b.Write(ctx, plan)
		}
		return broken(ctx, b, plan)
	}
}

// transfers breaks the plans that post to a journal.
func transfers(broken plant) plant { return only(opsOn(backend.RPush, ":journal"), broken) }

// onKeysWith chooses the guards and ops of any kind whose key has a text in it.
func onKeysWith(keyPart string) choice {
	return func(op backend.Op) bool { return strings.Contains(op.Key, keyPart) }
}

// addingNil chooses the op that adds an index entry whose floor is nil: an empty part between two separators.
func addingNil(op backend.Op) bool {
	return opsOn(backend.ZAdd, floorIndex)(op) && strings.Contains(strings.Join(op.Args, " "), "\x01\x01\x01\x01")
}

// rewriting replaces a text in the arguments of the ops of one kind.
func rewriting(kind backend.Kind, text, replacement string) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		plan.Ops = slices.Clone(plan.Ops)
		for i, op := range plan.Ops {
			if op.Kind == kind {
				plan.Ops[i].Args = nil
				for _, arg := range op.Args {
					plan.Ops[i].Args = append(plan.Ops[i].Args, strings.ReplaceAll(arg, text, replacement))
				}
			}
		}
		return b.Write(ctx, plan)
	}
}

// callingDuplicate refuses a write as if its unique value were taken.
func callingDuplicate(context.Context, backend.Backend, backend.WritePlan) (backend.WriteResult, error) {
	return backend.WriteResult{}, backend.NotApplied(failure.ErrDuplicate)
}

// newWrites breaks the plans of the new version of a profile.
func newWrites(broken plant) plant {
	return inCalls(func(call string) bool { return strings.HasSuffix(call, byNew) }, broken)
}

// shortening makes each new deadline a minute away.
func shortening(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	plan.Ops = slices.Clone(plan.Ops)
	for i := range plan.Ops {
		plan.Ops[i].Args = []string{"60000"}
	}
	return b.Write(ctx, plan)
}

// movingRev gives a new rev to the object that the plan's first guard is about.
func movingRev(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	newRev := backend.Op{Kind: backend.HSet, Key: plan.Guards[0].Key + metaSuffix, Args: []string{"rev", rand.Text()[:16]}}
	return b.Write(ctx, backend.WritePlan{Guards: plan.Guards, Ops: append(slices.Clip(plan.Ops), newRev)})
}

// keepingLook moves a ledger's look along to the rev that it has after any write.
func keepingLook(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	result, err := b.Write(ctx, plan)
	if i := slices.IndexFunc(plan.Ops, opsOn(backend.HSet, metaSuffix)); i >= 0 {
		meta := plan.Ops[i].Key
		read, readErr := b.Read(ctx, backend.ReadPlan{Ops: []backend.Op{{Kind: backend.HMGet, Key: meta, Args: []string{"rev", "look"}}}})
		if readErr != nil {
			return result, err
		}
		if rev, look := read[0].Replies[0][0].Text, read[0].Replies[0][1].Text; look != "" {
			_, _ = b.Write(ctx, backend.WritePlan{Ops: []backend.Op{{Kind: backend.HSet, Key: meta, Args: []string{"look", rev + look[len(rev):]}}}})
		}
	}
	return result, err
}

func TestPlantedFaultsAreFound(t *testing.T) {
	seed := testbed.Seed(t)
	everything := func(backend.Op) bool { return true }
	// Each fault is looked for in the kind of round that shows it soonest.
	ordinary := kind{label: "plain", open: openAs[plain]}
	evicts, slid := evicting(ordinary), sliding(longLife)
	// Some faults show only in a call or an edit that is rare, so their rounds favour it.
	favours := map[string][]string{
		"a unique value is not checked": {setUnique}, "a tenant's handle is not checked": {setTenantUnique},
		"a free handle is refused":      {setTenantUnique},
		"a load's lease is not checked": {fetchOrCreateCall, failOpenCall}, "FailOpen ignores the lease": {failOpenCall},
		"FailOpen gives the server's error": {failOpenCall}, "FailOpen stores a refused load": {failOpenCall},
		"a Commit within a tag reaches one id": {severalCall},
	}
	// The other faults are looked for in the table of calls.
	plays := map[string]play{
		"an object's age is not recorded": boundedRound,
		"a look outlasts any write":       longRound, "a note is only acknowledged": longRound,
		"no key is prolonged": wideRound, "no key is aligned": wideRound,
		"a transfer reaches one account": transferRound, "a transfer is applied twice": transferRound,
		"a refused transfer is applied": transferRound, "a new balance is not indexed": transferRound,
		"a hidden field is stored under another name": deployRound, "an entry is stored as another variant": deployRound,
		"a dropped list leaves a key": deployRound, "a dropped member is stored again": deployRound,
	}
	for name, c := range map[string]struct {
		write plant
		in    kind
		want  class
	}{
		"one op of a plan is dropped":     {dropping(opsOn(backend.RPush, ":notes")), ordinary, unexplained},
		"a write is only acknowledged":    {only(opsOn(backend.SAdd, ":tags"), dropping(everything)), ordinary, unexplained},
		"a write is applied twice":        {only(opsOn(backend.RPush, ":log"), twice), ordinary, appliedTwice},
		"a refused write is applied":      {only(opsOn(backend.RPush, ":log"), denying), ordinary, refusedButStored},
		"the rev is not checked":          {dropping(opsOn(backend.HEquals, "::meta")), ordinary, unexplained},
		"a key gets no deadline":          {dropping(opsOn(backend.ExpireIn, ":rooms")), ordinary, strayKey},
		"an index entry is not removed":   {dropping(opsOn(backend.ZRem, "::index:group")), ordinary, leftKey},
		"an index entry is not added":     {dropping(opsOn(backend.ZAdd, "::index:group")), ordinary, wrongIndex},
		"a unique value is not checked":   {dropping(opsOn(backend.ZOnly, "::index:email")), slid, heldTwice},
		"an object's age is not recorded": {dropping(opsOn(backend.ZAdd, "::index:,age")), ordinary, overLimit},

		"a write ignores an evicted key": {dropping(opsOn(backend.Intact, "")), evicts, unexplained},
		"a key is not listed":            {dropping(opsOn(backend.Enlist, "")), evicts, wrongManifest},
		"a lost object is not removed":   {guardedBy(opsOn(backend.HasType, ":rooms"), only(opsOn(backend.Unlink, metaSuffix), oncePerCall(dropping(everything)))), evicts, unexplained},
		"a slide skips a key":            {slides(dropping(opsOn(backend.ExpireIn, ":rooms"))), slid, strayKey},
		"a slide does nothing":           {slides(dropping(opsOn(backend.ExpireIn, ""))), slid, unexplained},
		"a slide changes the rev":        {slides(movingRev), slid, unexplained},
		"a slide shortens a life":        {slides(shortening), slid, unexplained},
		"a load's lease is not checked":  {dropping(opsOn(backend.Equals, loadSuffix)), ordinary, staleLoad},

		"a look outlasts any write":   {keepingLook, ordinary, strayKey},
		"a note is only acknowledged": {dropping(opsOn(backend.RPush, ":notes")), ordinary, lostData},
		"no key is prolonged":         {guardedBy(opsOn(backend.Equals, deadlineLock), dropping(opsOn(backend.ExpireIn, ":marks"))), ordinary, strayKey},
		"no key is aligned":           {dropping(opsOn(backend.ExpireAlong, "")), ordinary, strayKey},

		"a transfer reaches one account": {transfers(dropping(onKeysWith("savings:"))), ordinary, wrongBooks},
		"a transfer is applied twice":    {transfers(reposting), ordinary, wrongBooks},
		"a refused transfer is applied":  {transfers(denying), ordinary, wrongBooks},
		"a new balance is not indexed":   {dropping(opsOn(backend.ZAdd, "::index:tenant,balance")), ordinary, wrongIndex},

		"a Commit within a tag reaches one id": {only(opsOn(backend.Set, "{1}01"), dropping(onKeysWith("{1}02"))), slid, unexplained},
		"nil is not indexed":                   {dropping(addingNil), slid, wrongIndex},
		"a free handle is refused":             {guardedBy(opsOn(backend.ZOnly, handleIndex), callingDuplicate), slid, falseDuplicate},
		"a tuple's entry is not removed":       {dropping(opsOn(backend.ZRem, floorIndex)), ordinary, leftKey},
		"a tenant's handle is not checked":     {dropping(opsOn(backend.ZOnly, handleIndex)), slid, heldTwice},

		"a hidden field is stored under another name": {newWrites(rewriting(backend.HSet, `"text":`, `"Token":`)), ordinary, wrongProfile},
		"an entry is stored as another variant":       {rewriting(backend.RPush, `"type":"label","text":`, `"type":"circle","token":`), ordinary, wrongProfile},
		"a dropped list leaves a key":                 {dropping(opsOn(backend.Unlink, ":dust")), ordinary, droppedKeyLeft},
		"a dropped member is stored again":            {newWrites(rewriting(backend.Set, `"pw":`, `"fax":["first"],"pw":`)), ordinary, wrongProfile},

		"FailOpen gives the server's error": {failOpenCreates(blamingLoad), ordinary, brokenFailOpen},
		"FailOpen stores a refused load":    {failOpenCreates(denying), ordinary, refusedButStored},
		"FailOpen ignores the lease":        {failOpenCreates(dropping(opsOn(backend.Equals, loadSuffix))), ordinary, staleLoad},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A Commit compares the backends of its repositories, which takes a pointer here.
			hunt(t, seed, &planted{memory.New(), c.write}, c.in, plays[name], favours[name], c.want)
		})
	}
}

// hunt plays rounds of one play on a broken store, until one has a violation of the wanted class.
func hunt(t *testing.T, seed uint64, store backend.Backend, in kind, p play, favourites []string, want class) {
	counts := &tally{}
	l := &lane{
		network: &network{tally: counts}, drivers: []driver{{"planted", store}},
		direct: store, kinds: []kind{in}, tally: counts,
	}
	found, played := map[class]int{}, 0
	for n := 0; played < overtimeRounds && found[want] == 0; n++ {
		if playOf(n) != p {
			continue
		}
		played++
		r := newRound(l, seed, n, n)
		// Faults would only slow the round down, and so would waiting long for a watcher that the fault has stopped.
		r.faultRate, r.patience = 0, 2*maxDelay
		for _, favourite := range favourites {
			r.favoured[favourite] = true
		}
		violations, err := r.run()
		require.NoError(t, err)
		for _, v := range violations {
			found[v.class]++
		}
	}
	t.Logf("played %d of at most %d rounds", played, overtimeRounds)
	require.Contains(t, found, want)
}
