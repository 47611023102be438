package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/automap/automap/internal/redistest"
)

const (
	movedKey = "keys moved one at a time"
	// maxMoves bounds the moves of a round, since clients wait for most of each.
	maxMoves = 3
)

// movedIn names, for each play in which slots move, what the tally counts them as.
var movedIn = map[play]string{
	callsRound: "slots moved", transferRound: "bank: slots moved", deployRound: "profile: slots moved", shopRound: "shop: slots moved",
	steadyStreamRound: "channel: slots moved", evictedStreamRound: "channel: slots moved",
}

// migrates reports whether slots move during the round. A move sets the deadlines of an object apart, and only
// WithEviction keeps a read between the first and the last from being partial. So without it no deadline may be near.
func (r *round) migrates() bool {
	switch playOf(r.number) {
	case callsRound:
		return r.cluster != nil && (r.others.evicts || r.reprieve > 0)
	case transferRound, deployRound, shopRound, steadyStreamRound, evictedStreamRound:
		return r.cluster != nil
	default:
		return false
	}
}

// whileSlotsMove runs play, and moves meanwhile the slots of the given roots, and now and then that of an index.
func (r *round) whileSlotsMove(roots, indexes []string, play func()) error {
	if !r.migrates() {
		play()
		return nil
	}
	random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
	over, failure := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		defer func() { failure <- err }()
		for n := 0; n < maxMoves && err == nil; n++ {
			select {
			case <-over:
				return
			case <-time.After(time.Duration(2+random.IntN(30)) * time.Millisecond):
				keys := roots
				if len(indexes) > 0 && random.IntN(5) == 0 {
					keys = indexes
				}
				err = r.moveSlot(keys[random.IntN(len(keys))], random)
			}
		}
	}()
	play()
	close(over)
	return <-failure
}

// moveSlot moves the slot of a key, and records that in the history of each object in the slot.
func (r *round) moveSlot(key string, random *rand.Rand) error {
	slot, err := r.cluster.Slot(key)
	if err != nil {
		return err
	}
	r.moving.Lock()
	defer r.moving.Unlock()
	migration, err := r.cluster.BeginMigration(slot)
	if err != nil {
		return err
	}
	move := result{client: "cluster", call: "moves the slot", start: now(), outcome: ok}
	skew, err := r.moveKeys(migration, slot, random)
	if err != nil {
		return err
	}
	// No key comes to the old node once it has none, so the rest of the migration moves no deadline.
	move.end = now()
	r.skew += skew
	r.tally.count(movedIn[playOf(r.number)], ok)
	for _, id := range ids {
		if at, err := r.cluster.Slot(r.rootKey(r.others, id)); err != nil {
			return err
		} else if at != slot {
			continue
		}
		for _, c := range r.collections() {
			c.histories[id].add(event{result: move, detail: fmt.Sprintf("by up to %s", skew), apply: func(s *state) { s.move(skew) }})
		}
	}
	return migration.Finish()
}

// moveKeys moves the keys of a slot one at a time, in random order. A key's deadline grows by the time that it is on
// its way, and skew is the longest of those times.
func (r *round) moveKeys(m *redistest.Migration, slot int, random *rand.Rand) (skew time.Duration, err error) {
	for {
		reply, err := m.From.Do(context.Background(), "CLUSTER", "GETKEYSINSLOT", strconv.Itoa(slot), "100")
		keys, _ := reply.([]any)
		if err != nil || len(keys) == 0 {
			return skew, err
		}
		for _, i := range random.Perm(len(keys)) {
			start := time.Now()
			if err := m.MoveKeys(fmt.Sprint(keys[i])); err != nil {
				return skew, err
			}
			skew = max(skew, time.Since(start).Truncate(time.Millisecond)+2*time.Millisecond)
			r.tally.count(movedKey, ok)
		}
	}
}
