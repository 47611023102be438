package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

const (
	// A round is short, so that its histories are quick to check and to read.
	clientsPerRound = 8
	callsPerClient  = 10
)

// play is what the clients of a round do.
type play int

const (
	// callsRound draws from the table of calls, and boundedRound tests WithLimit.
	callsRound play = iota
	boundedRound
	// longRound and wideRound move the deadline of a ledger.
	longRound
	wideRound
	// transferRound moves money between accounts.
	transferRound
	// deployRound has two versions of a struct share an object.
	deployRound
	// These write, follow and watch a channel. In a steady round the owners of its streams stay. In a mortal one they are
	// removed and expire, and in an evicted one they are removed and lose keys.
	steadyStreamRound
	mortalStreamRound
	evictedStreamRound
	// shopRound has checkouts and payments.
	shopRound
)

// playCycle is the number of rounds after which the frequent plays repeat.
const playCycle = 12

// playOf returns the play of a round. A wide one costs as much as several others, so it is rare, but even a short run has one.
func playOf(number int) play {
	switch {
	case number%playCycle == 11:
		return boundedRound
	case number%playCycle == 5:
		return transferRound
	case number%playCycle == 8:
		return deployRound
	case number%24 == 6:
		return longRound
	case number%24 == 2:
		return steadyStreamRound
	case number%24 == 14:
		return mortalStreamRound
	case number%24 == 19:
		return evictedStreamRound
	case number%24 == 12:
		return shopRound
	case number%96 == 3:
		return wideRound
	}
	return callsRound
}

// earlierRounds returns how many rounds before the given one have its play.
func earlierRounds(number int) int {
	// All the plays repeat after this many rounds.
	const period = 96
	count := 0
	for n := range period {
		if playOf(n) == playOf(number) {
			count += (number - n + period - 1) / period
		}
	}
	return count
}

// round is a short run of clients on keys of their own, and its check.
type round struct {
	*lane
	conditions
	number int
	prefix string
	random *rand.Rand
	// sharedTag says that the repositories have WithHashTagsBefore, so that all the objects are in one slot.
	sharedTag bool
	// Refs of both collections point into owners.
	owners, others *collection

	evictor evictor
	// refusals has the calls that were refused for an index that is not built.
	refusals history
	// moving is locked while a slot moves. skew is how far apart the moves can have set the deadlines of an object.
	moving sync.RWMutex
	skew   time.Duration

	mu         sync.Mutex
	violations []violation
}

// conditions is what varies from round to round. A fault often needs much of one thing and little of the others.
type conditions struct {
	// faultRate is the share of requests that meet a fault, and of calls whose context ends early. lifetimeRate is
	// that of writes with an option for the deadline, and aimRate that of writes that wait for a deadline which is near.
	faultRate, lifetimeRate, aimRate float64
	// evictionRate is the share of requests that an eviction comes before.
	evictionRate float64
	// reprieve is added to each short life. Where it is not zero, no object expires within the round.
	reprieve time.Duration
	// oddSpellings gives some ids with leading zeros, and some unique values in upper case.
	oddSpellings bool
	// favoured names the calls that are made more often, and the eager edits that each write tries.
	favoured map[string]bool
	// patience is how long followers and watchers have to come to the end, and their goroutines to stop.
	patience time.Duration
}

// newRound draws a round from the seed and its number. serial makes its keys its own, even when it is a replay.
func newRound(l *lane, seed uint64, number, serial int) *round {
	random := rand.New(rand.NewPCG(seed, uint64(number)))
	oneOf := func(rates ...float64) float64 { return rates[random.IntN(len(rates))] }
	r := &round{lane: l, number: number, prefix: fmt.Sprintf("r%d:", serial), random: random, sharedTag: random.IntN(2) == 0}
	r.conditions = conditions{
		faultRate: oneOf(0, 0.01, 0.03, 0.08), lifetimeRate: oneOf(0, 0.2, 0.6), aimRate: oneOf(0.1, 0.5),
		oddSpellings: random.IntN(10) == 0, favoured: map[string]bool{}, patience: hangLimit,
	}
	table := calls[plain]()
	// The kinds and half of the favoured calls take turns, so that a short run has them all.
	turn := int(seed%1000) + earlierRounds(number)
	for n := range 4 {
		r.favoured[table[random.IntN(len(table))].name] = true
		r.favoured[table[(turn+n*len(table)/4)%len(table)].name] = true
	}
	first, second := kind{label: "plain"}, l.kinds[turn%len(l.kinds)]
	if second.evicts {
		first, r.evictionRate = evicting(first), oneOf(0.01, 0.04, 0.1)
	}
	// Few rounds evict an index, so most of those that can have the tuples.
	if draw := random.IntN(4); draw < 2 || draw < 3 && second.evicts {
		first, second = withTuples(first), withTuples(second)
	}
	if second.sliding == longLife {
		// Only an option can bring such a deadline near enough for a slide.
		r.reprieve, r.lifetimeRate = longLife/2, max(r.lifetimeRate, 0.2)
	}
	switch playOf(number) {
	case longRound, wideRound:
		// These rounds are few, so each has faults. A look takes many reads, so at a higher rate none would finish.
		r.faultRate = 0.015
	case transferRound, deployRound, steadyStreamRound, mortalStreamRound, evictedStreamRound, shopRound:
		r.faultRate, r.reprieve = max(r.faultRate, 0.03), 0
	default:
	}
	r.owners, r.others, r.evictor.round = newCollection("owner", first), newCollection("other", second), r
	return r
}

func (r *round) collections() []*collection { return []*collection{r.owners, r.others} }

func (r *round) String() string {
	return fmt.Sprintf("round %d (faults %g, deadlines %g, evictions %g, odd spellings %t, shared tag %t, tuples %t, %q is %s)",
		r.number, r.faultRate, r.lifetimeRate, r.evictionRate, r.oddSpellings, r.sharedTag, r.others.hasTuples, r.others.segment, r.others.label)
}

func (r *round) report(c class, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, violation{c, fmt.Sprintf(format, args...)})
}

func (r *round) repoOptions(cached bool) []automap.RepoOption {
	options := []automap.RepoOption{automap.WithPrefix(r.prefix)}
	if r.sharedTag {
		options = append(options, automap.WithHashTagsBefore(tagEnd))
	} else if r.sharded {
		options = append(options, automap.WithHashTags())
	}
	if cached {
		options = append(options, automap.WithCache(automap.CacheConfig{}))
	}
	return options
}

// ownOptions is repoOptions for a round with a type of its own. It has WithEviction if the round has drawn that, but
// no key is evicted.
func (r *round) ownOptions(cached bool) []automap.RepoOption {
	if r.others.evicts {
		return append(r.repoOptions(cached), automap.WithEviction())
	}
	return r.repoOptions(cached)
}

// startClients returns n clients, spread over the drivers, and what open has made for each on its driver.
func startClients[A any](r *round, n int, open func(*client, backend.Backend) (A, error)) ([]*client, map[*client]A, error) {
	var clients []*client
	access := map[*client]A{}
	for i := range n {
		d := r.drivers[i%len(r.drivers)]
		c := r.newClient(i, d.name, r.conditions)
		opened, err := open(c, d.backend)
		if err != nil {
			return nil, nil, err
		}
		clients, access[c] = append(clients, c), opened
	}
	return clients, access, nil
}

// newClient returns a client whose name starts with a letter of its own, as its tokens do.
func (r *round) newClient(n int, about string, c conditions) *client {
	return &client{
		round: r, name: fmt.Sprintf("%c %s", 'A'+n, about), conditions: c,
		random: rand.New(rand.NewPCG(r.random.Uint64(), 0)),
	}
}

// run plays the round, and returns what it violated. An error says that the round could not be played.
func (r *round) run() ([]violation, error) {
	play := map[play]func() error{
		callsRound: r.playCalls, boundedRound: r.playBounded, longRound: r.playLong, wideRound: r.playLong,
		transferRound: r.playTransfers, deployRound: r.playDeploy, shopRound: r.playShop,
		steadyStreamRound: r.playStreams, mortalStreamRound: r.playStreams, evictedStreamRound: r.playStreams,
	}[playOf(r.number)]
	if r.cluster != nil {
		// The lanes share the slots, so a round that moves them plays alone.
		turn := r.turns.RLocker()
		if r.migrates() {
			turn = r.turns
		}
		turn.Lock()
		defer turn.Unlock()
	}
	start := time.Now()
	// What stays would fill the server in a long run.
	err := errors.Join(play(), r.unlink(context.Background(), func(string) bool { return true }))
	// The model orders events by the wall clock, as the servers' deadlines do, so it cannot judge across a jump.
	end := time.Now()
	if jump := end.Sub(start) - end.Round(0).Sub(start.Round(0)); jump.Abs() > time.Duration(clockSlack) {
		r.tally.count(clockJump, ok)
		return nil, err
	}
	r.tally.count(checkedRound, ok)
	return r.violations, err
}

// underFaults runs work for each client at once, and returns when the requests that were held back have arrived.
func (r *round) underFaults(clients []*client, work func(*client)) {
	r.network.disturb(r.faultRate, r.random.Uint64())
	defer r.network.calm()
	var running sync.WaitGroup
	for _, c := range clients {
		running.Go(func() {
			defer c.reportPanic()
			work(c)
		})
	}
	running.Wait()
}

func (r *round) playCalls() error {
	var clients []*client
	for _, d := range r.drivers {
		for _, about := range []string{d.name, d.name + " cached"} {
			p, err := r.startProcess(&watched{d.backend, r}, about != d.name)
			if err != nil {
				return err
			}
			for range clientsPerRound / (2 * len(r.drivers)) {
				c := r.newClient(len(clients), about, r.conditions)
				c.cached = about != d.name
				clients = append(clients, p.admit(c))
			}
		}
	}
	operator, err := r.startProcess(&watched{r.direct, r}, false)
	if err != nil {
		return err
	}
	r.evictor.start(operator)
	var roots []string
	for _, id := range ids {
		roots = append(roots, r.rootKey(r.others, id))
	}
	err = r.whileSlotsMove(roots, r.indexKeys(r.others), func() {
		r.underFaults(clients, func(c *client) {
			for range callsPerClient {
				pick(c, c.callers).callAny()
			}
		})
		r.evictor.stop()
	})
	if err != nil {
		return err
	}
	r.tally.count(collectionOf+r.others.label, ok)
	operator.admit(r.newClient(len(clients), "auditor", conditions{})).audit()
	r.judgeRefusals()
	r.judgeHistories()
	return nil
}

// objectHistory is the events of one object, in the order of their starts.
type objectHistory struct {
	object string
	events []event
}

func (r *round) objectHistories() []objectHistory {
	var all []objectHistory
	for _, c := range r.collections() {
		for _, id := range ids {
			all = append(all, objectHistory{fmt.Sprintf("%s:%d", c.segment, id), c.histories[id].inOrder()})
		}
	}
	return all
}

func (r *round) judgeHistories() {
	for _, c := range r.collections() {
		c.addRebuilds()
	}
	all, seen := r.objectHistories(), map[string]bool{}
	for _, h := range all {
		addSeenTokens(seen, h.events)
	}
	for _, h := range all {
		confirm(h.events, seen)
		r.violations = append(r.violations, judge(h.object, h.events, searchBudget)...)
	}
}

// recountAll prints the history of each object that has one.
func (r *round) recountAll() string {
	var text string
	for _, h := range r.objectHistories() {
		if len(h.events) > 0 {
			text += recount(h.object, h.events, deadEnd{event: -1})
		}
	}
	return text
}
