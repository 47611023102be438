package soak_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/automap/automap"
)

// liveChanges lists the live changes as methods: each is a Commit of that change alone.
var liveChanges = []method{
	commits("AppendList.Appending", allLogs,
		func(in invocation) automap.Change { return in.logs[in.place].Appending(in.token) },
		func(stored string, a argument) string { return appended(stored, a.token) }),
	commits("Counter.Incrementing", []place{stock},
		func(in invocation) automap.Change { return in.stock.Incrementing(in.n) },
		func(stored string, a argument) string { return spellNumber(number(stored) + a.n) }),
	writes("Counter.IncrementingWithin", liveChangeWeight, []place{stock},
		func(ctx context.Context, in invocation) (string, error) {
			err := automap.Commit(ctx, in.stock.IncrementingWithin(in.n, -maxStock, maxStock))
			if errors.Is(err, automap.ErrOutOfRange) {
				return "false", nil
			}
			return "true", err
		},
		func(stored string, a argument) string {
			_, fits := addWithin(stored, a.n)
			return fmt.Sprint(fits)
		},
		func(stored string, a argument) string {
			n, _ := addWithin(stored, a.n)
			return spellNumber(n)
		}),
	commits("Value.Putting", []place{motto},
		func(in invocation) automap.Change { return in.motto.Putting(in.token) },
		func(_ string, a argument) string { return a.token }),
	commits("Set.Inserting", []place{tags},
		func(in invocation) automap.Change { return in.tags.Inserting(in.key, in.token) },
		func(stored string, a argument) string { return putSorted(put(stored, a.key), a.token) }),
	commits("Set.Deleting", []place{tags},
		func(in invocation) automap.Change { return in.tags.Deleting(in.key) },
		lessKey),
	commits("Map.Putting", []place{prices},
		func(in invocation) automap.Change { return in.prices.Putting(in.key, in.token) },
		func(stored string, a argument) string { return putSorted(stored, entry(a.key, a.token)) }),
	commits("Map.Deleting", []place{prices},
		func(in invocation) automap.Change { return in.prices.Deleting(in.key) },
		lessKey),
	commits("SortedSet.Putting", []place{scores},
		func(in invocation) automap.Change { return in.scores.Putting(in.key, float64(in.n)) },
		func(stored string, a argument) string { return putSorted(stored, entry(a.key, a.n)) }),
	commits("SortedSet.Deleting", []place{scores},
		func(in invocation) automap.Change { return in.scores.Deleting(in.key) },
		lessKey),
}

const liveChangeWeight = 4

func commits(name string, places []place, change func(invocation) automap.Change, effect modelled) method {
	commit := func(ctx context.Context, in invocation) (string, error) { return "", automap.Commit(ctx, change(in)) }
	return writes(name, liveChangeWeight, places, commit, nothing, effect)
}
