package soak_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	failure "github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/testbed"
)

// This file plants faults in streams, in what followers and watchers read, and in live changes.

// breakage makes a broken store of one that works.
type breakage func(*testing.T, backend.Backend) backend.Backend

func inWrites(broken plant) breakage {
	return func(_ *testing.T, b backend.Backend) backend.Backend { return &planted{b, broken} }
}

// misreading is a store whose replies to reads are altered.
type misreading struct {
	backend.Backend
	alter func(context.Context, backend.ReadPlan, []backend.Reply)
}

func (m *misreading) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	results, err := m.Backend.Read(ctx, plans...)
	for i, result := range results {
		if result.Err == nil {
			m.alter(ctx, plans[i], result.Replies)
		}
	}
	return results, err
}

// reader chooses reads by who makes them.
type reader func(context.Context, backend.ReadPlan) bool

// byAudience chooses the reads of followers and watchers, which alone do not wait for a server.
func byAudience(_ context.Context, plan backend.ReadPlan) bool { return plan.NoWait }

// byFollowerUnderWay chooses the reads of a follower that has a cursor.
func byFollowerUnderWay(ctx context.Context, plan backend.ReadPlan) bool {
	hasCursor := func(op backend.Op) bool { return op.Kind == backend.XRange && op.Args[0] != "0-1" }
	return byAudience(ctx, plan) && slices.ContainsFunc(plan.Ops, hasCursor)
}

// byWatcher chooses the reads by which a watcher fetches its object.
func byWatcher(ctx context.Context, plan backend.ReadPlan) bool {
	return byAudience(ctx, plan) && slices.ContainsFunc(plan.Ops, opsOn(backend.Get, ""))
}

func byCall(name string) reader {
	return func(ctx context.Context, _ backend.ReadPlan) bool { return troubleOf(ctx).call == name }
}

// inReplies alters the reply to each chosen op of a reader.
func inReplies(by reader, chosen choice, alter func(backend.Reply) backend.Reply) breakage {
	return func(_ *testing.T, b backend.Backend) backend.Backend {
		return &misreading{b, func(ctx context.Context, plan backend.ReadPlan, replies []backend.Reply) {
			for i, op := range plan.Ops {
				if by(ctx, plan) && chosen(op) {
					replies[i] = alter(slices.Clone(replies[i]))
				}
			}
		}}
	}
}

// replaying gives every nth read of a reader the replies that the same read got first.
func replaying(by reader, n int64) breakage {
	return func(_ *testing.T, b backend.Backend) backend.Backend {
		var first sync.Map
		var count atomic.Int64
		return &misreading{b, func(ctx context.Context, plan backend.ReadPlan, replies []backend.Reply) {
			if !by(ctx, plan) {
				return
			}
			if old, _ := first.LoadOrStore(fmt.Sprint(plan.Ops), slices.Clone(replies)); count.Add(1)%n == 0 {
				copy(replies, old.([]backend.Reply))
			}
		}}
	}
}

// onStreamState chooses the read of a stream's life and its trim mark, which come in that order.
func onStreamState(op backend.Op) bool {
	return op.Kind == backend.HMGet && strings.HasPrefix(op.Args[0], "s:")
}

func withLife(life func() string) func(backend.Reply) backend.Reply {
	return func(r backend.Reply) backend.Reply { return backend.Reply{backend.Text(life()), r[1]} }
}

func withTrimMark(id string) func(backend.Reply) backend.Reply {
	return func(r backend.Reply) backend.Reply { return backend.Reply{r[0], backend.Text(id)} }
}

func lessFirstEntry(r backend.Reply) backend.Reply {
	if len(r) > 2 {
		return r[2:]
	}
	return r
}

func withFirstEntryTwice(r backend.Reply) backend.Reply {
	return slices.Concat(r[:min(len(r), 2)], r)
}

// swappingValues exchanges the values of the first two entries, and leaves their ids.
func swappingValues(r backend.Reply) backend.Reply {
	if len(r) > 2 {
		r[1], r[3] = r[3], r[1]
	}
	return r
}

// unlisting hides the fields of a manifest, which all hold "1".
func unlisting(r backend.Reply) backend.Reply {
	for i, value := range r {
		if value.Text == "1" {
			r[i] = backend.Value{}
		}
	}
	return r
}

func absentValues(r backend.Reply) backend.Reply { return make(backend.Reply, len(r)) }

// returningID has each append reply with the same id.
func returningID(id string) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		result, err := b.Write(ctx, plan)
		for i := range result.Replies {
			if plan.Ops[i].Kind == backend.XAdd {
				result.Replies[i] = backend.Reply{backend.Text(id)}
			}
		}
		return result, err
	}
}

// editing changes the chosen guards and ops.
func editing(chosen choice, edit func(*backend.Op)) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		plan.Guards, plan.Ops = slices.Clone(plan.Guards), slices.Clone(plan.Ops)
		for _, ops := range [][]backend.Op{plan.Guards, plan.Ops} {
			for i := range ops {
				if chosen(ops[i]) {
					ops[i].Args = slices.Clone(ops[i].Args)
					edit(&ops[i])
				}
			}
		}
		return b.Write(ctx, plan)
	}
}

// withArgument chooses the guards and ops of one kind that have a text as an argument.
func withArgument(kind backend.Kind, text string) choice {
	return func(op backend.Op) bool { return op.Kind == kind && slices.Contains(op.Args, text) }
}

func inherits(op backend.Op) bool {
	return op.Kind == backend.Inherit || op.Kind == backend.InheritIfNone
}

func onFence(op backend.Op) bool { return slices.Contains(op.Args, "fence") }

// refusingStock refuses a checkout as if nothing were left.
func refusingStock(context.Context, backend.Backend, backend.WritePlan) (backend.WriteResult, error) {
	return backend.WriteResult{}, backend.NotApplied(failure.ErrOutOfRange)
}

// lingering is a store whose subscriptions last until the test ends.
type lingering struct {
	backend.Backend
	test context.Context
}

func (l *lingering) Info() backend.Info {
	info := l.Backend.Info()
	info.Subscriber = l
	return info
}

func (l *lingering) Listen(_ context.Context, changes <-chan backend.ChannelChange, hear func(channel, message string)) error {
	return l.Backend.Info().Subscriber.Listen(l.test, changes, hear)
}

func inCall(name string, broken plant) breakage {
	return inWrites(inCalls(func(call string) bool { return call == name }, broken))
}

func TestPlantedFaultsInStreamsAndCommitsAreFound(t *testing.T) {
	seed := testbed.Seed(t)
	const steady, mortal, evicted = steadyStreamRound, mortalStreamRound, evictedStreamRound
	everything, entries := func(backend.Op) bool { return true }, opsOn(backend.XRange, "")
	var lives atomic.Int64
	newLife, sameLife := func() string { return fmt.Sprint(lives.Add(1)) }, func() string { return "same" }
	checkouts := func(broken plant) breakage { return inWrites(guardedBy(opsOn(backend.Between, ""), broken)) }
	// These faults are in a rare call, and show only beside others.
	favours := map[string][]string{
		"Set.Inserting does nothing": {"Set.Inserting"}, "Map.Putting does nothing": {"Map.Putting"},
		"Value.Putting does nothing": {"Value.Putting"}, "SortedSet.Putting does nothing": {"SortedSet.Putting"},
		"DeleteByScore ignores its bounds": {"SortedSet.DeleteByScore", "SortedSet.Put", "SortedSet.Putting", "SortedSet.Incr"},
		"GetMany finds nothing":            {"LazyList.GetMany"},
	}
	// These rounds mostly wait, so more of them can run at once than t.Parallel allows on a machine with few cores.
	seats := make(chan struct{}, 6)
	var running sync.WaitGroup
	for name, c := range map[string]struct {
		store breakage
		in    play
		want  class
	}{
		"an Append is applied twice":         {inCall(appendCall, twice), steady, wrongStream},
		"a refused Append is applied":        {inCall(appendCall, denying), steady, wrongStream},
		"an Add is only acknowledged":        {inCall(channelSave, dropping(opsOn(backend.XAdd, ":threads:"))), steady, wrongStream},
		"an Appending is only acknowledged":  {inCall(appendingCall, dropping(opsOn(backend.XAdd, ""))), steady, wrongStream},
		"an Append gives an id that is less": {inWrites(returningID("1-0")), steady, wrongStream},
		"an entry changes its id":            {inReplies(byCall(beforeCall), opsOn(backend.XRevRange, ""), swappingValues), steady, twoIDs},
		"max= keeps one too many":            {inWrites(editing(opsOn(backend.XCap, ""), func(op *backend.Op) { op.Args[3] = "4" })), steady, wrongStream},
		"TrimThrough removes nothing":        {inWrites(editing(opsOn(backend.XTrim, ""), func(op *backend.Op) { op.Args[0] = "1-0" })), steady, wrongStream},
		"After passes over a gap":            {inReplies(byCall(afterCall), onStreamState, withTrimMark("")), steady, wrongStream},
		"After is trimmed for no cause":      {inReplies(byCall(afterCall), onStreamState, withTrimMark(farID)), steady, wrongStream},
		"a stream gets no deadline":          {inWrites(dropping(opsOn(backend.ExpireIn, ":feed"))), steady, strayKey},
		"an Append inherits no deadline":     {inCall(appendCall, dropping(inherits)), mortal, strayKey},
		"a stream outlives its thread":       {inWrites(dropping(opsOn(backend.Unlink, ":threads:a:feed"))), steady, ownerlessStream},
		"meta fields outlive their thread":   {inWrites(dropping(withArgument(backend.HDel, "s:threads:a:feed"))), steady, ownerlessStream},
		"an evicted stream reads as empty":   {inReplies(byCall(beforeCall), opsOn(backend.HMGet, metaSuffix), unlisting), evicted, wrongStream},
		"an evicted stream starts again":     {inWrites(dropping(opsOn(backend.Intact, ""))), evicted, wrongStream},

		"a follower misses an entry":           {inReplies(byAudience, entries, lessFirstEntry), steady, wrongFollower},
		"a follower gets an entry twice":       {inReplies(byAudience, entries, withFirstEntryTwice), steady, wrongFollower},
		"a follower passes over a gap":         {inReplies(byAudience, onStreamState, withTrimMark("")), steady, wrongFollower},
		"a follower is trimmed for no cause":   {inReplies(byFollowerUnderWay, onStreamState, withTrimMark(farID)), steady, wrongFollower},
		"a follower loses an owner that stays": {inReplies(byAudience, onStreamState, withLife(newLife)), steady, wrongFollower},
		"a follower goes on under a new owner": {inReplies(byAudience, onStreamState, withLife(sameLife)), mortal, wrongFollower},
		"a follower sees nothing new":          {replaying(byAudience, 1), steady, stuckFollower},
		"a watcher sees nothing new":           {replaying(byAudience, 1), steady, stuckWatcher},
		"a watcher goes back":                  {replaying(byWatcher, 3), steady, wrongWatcher},
		"an Append changes the rev":            {inCall(appendCall, guardedBy(opsOn(backend.Contains, ""), movingRev)), steady, repeatedState},
		"a subscription outlasts its watchers": {
			func(t *testing.T, b backend.Backend) backend.Backend { return &lingering{b, t.Context()} }, steady, leftGoroutine,
		},

		"a checkout takes no stock":        {checkouts(dropping(opsOn(backend.IncrGuarded, ""))), shopRound, tornCheckout},
		"a checkout creates no order":      {checkouts(dropping(opsOn(backend.Set, "order:"))), shopRound, tornCheckout},
		"a checkout leaves its cart":       {checkouts(dropping(opsOn(backend.Set, "cart:"))), shopRound, tornCheckout},
		"a refused checkout is applied":    {inCall(orderCheckout, denying), shopRound, wrongCheckout},
		"a late checkout is not ruled out": {checkouts(dropping(onFence)), shopRound, wrongCheckout},
		"the stock has no lower bound":     {checkouts(editing(opsOn(backend.Between, ""), func(op *backend.Op) { op.Args[0] = "-1000" })), shopRound, oversold},
		"stock that is there is refused":   {inCall(orderCheckout, refusingStock), shopRound, falseSoldOut},
		"a payment is entered twice":       {inCall(paymentCall, editing(opsOn(backend.XAdd, ""), func(op *backend.Op) { op.Args = slices.Repeat(op.Args, 2) })), shopRound, wrongPayment},
		"a payment overwrites a rival's":   {inCall(paymentCall, dropping(opsOn(backend.HEquals, "wallet:"))), shopRound, wrongCredit},

		"Set.Inserting does nothing":       {inCall("Set.Inserting", dropping(everything)), callsRound, unexplained},
		"Map.Putting does nothing":         {inCall("Map.Putting", dropping(everything)), callsRound, unexplained},
		"Value.Putting does nothing":       {inCall("Value.Putting", dropping(everything)), callsRound, unexplained},
		"SortedSet.Putting does nothing":   {inCall("SortedSet.Putting", dropping(everything)), callsRound, unexplained},
		"DeleteByScore ignores its bounds": {inWrites(editing(opsOn(backend.ZRemRangeByScore, ""), func(op *backend.Op) { op.Args[1] = "+inf" })), callsRound, unexplained},
		"GetMany finds nothing":            {inReplies(byCall("LazyList.GetMany"), opsOn(backend.HMGet, ":guests"), absentValues), callsRound, unexplained},
	} {
		seats <- struct{}{}
		running.Go(func() {
			defer func() { <-seats }()
			t.Run(name, func(t *testing.T) {
				hunt(t, seed, c.store(t, memory.New()), kind{label: "plain", open: openAs[plain]}, c.in, favours[name], c.want)
			})
		})
	}
	running.Wait()
}
