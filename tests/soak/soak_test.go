package soak_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
)

var (
	timeFlag     = flag.Duration("soak.time", 0, "how long the setups run, side by side (default 1s, or 4s with "+testbed.LongEnv+")")
	seedFlag     = flag.Uint64("soak.seed", 0, "the seed of all random choices (default a random one)")
	setupsFlag   = flag.String("soak.setups", "memory,server,cluster", "the setups to run, with commas between")
	roundFlag    = flag.Int("soak.round", -1, "play only the round with this number, again and again")
	failuresFlag = flag.Int("soak.failures", 1000, "stop a setup after this many failed rounds")
)

// overtimeRounds bounds a run that goes on past its time because something has not been exercised yet.
const overtimeRounds = 1000

func TestMain(m *testing.M) { testbed.MainWithoutLeaks(m) }

func TestSoak(t *testing.T) {
	seed, duration := cmp.Or(*seedFlag, rand.Uint64()), cmp.Or(*timeFlag, testbed.Scale(time.Second, 4*time.Second))
	t.Logf("seed %d", seed)
	names := strings.Split(*setupsFlag, ",")
	require.Subset(t, slices.Collect(maps.Keys(setups)), names, "-soak.setups")
	// With t.Parallel, a machine with few cores would run the setups in turn, and take longer than was asked.
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() { t.Run(name, func(t *testing.T) { soak(t, name, seed, duration) }) })
	}
	running.Wait()
}

func soak(t *testing.T, name string, seed uint64, duration time.Duration) {
	s := setups[name]
	bed := s.store.New(t)
	r := &run{seed: seed, end: time.Now().Add(duration), findings: map[class]*finding{}}
	// On a server it takes several seconds to exercise everything, which a small run does not have.
	hasTime := bed.Memory != nil || testbed.Long() || *timeFlag > 0
	if hasTime && *roundFlag < 0 {
		r.required = required()
		if bed.Cluster != nil {
			r.required = slices.AppendSeq(append(r.required, movedKey), maps.Values(movedIn))
		}
	}
	var lanes []*lane
	var turns sync.RWMutex
	for range s.lanes {
		lanes = append(lanes, s.newLane(t, bed, &r.tally, &turns))
	}
	var running sync.WaitGroup
	for _, l := range lanes {
		running.Go(func() { assert.NoError(t, r.playOn(l)) })
	}
	running.Wait()

	t.Logf("exercised:\n%s", &r.tally)
	if len(r.findings) == 0 {
		assert.Empty(t, r.tally.missing(r.required), "these never succeeded")
		return
	}
	summary := fmt.Sprintf("%d of %d rounds failed on %s with seed %d:", r.failed, r.started, name, seed)
	for _, c := range slices.Sorted(maps.Keys(r.findings)) {
		f := r.findings[c]
		t.Logf("VIOLATION: %s\nin %s; replay with -soak.setups=%s -soak.seed=%d -soak.round=%d\n%s", c, f.about, name, seed, f.number, f.evidence)
		summary += fmt.Sprintf("\n%6d  %s", f.rounds, c)
	}
	t.Error(summary)
}

// run is the rounds of one setup.
type run struct {
	seed     uint64
	end      time.Time
	required []string
	tally    tally

	mu              sync.Mutex
	started, failed int
	// number is that of the last round. It runs ahead of started where overtime has passed over some.
	number   int
	findings map[class]*finding
}

// finding counts the rounds that had one class of violation, and keeps the shortest example.
type finding struct {
	rounds int
	// number and about tell the round of the example.
	number          int
	about, evidence string
}

func (r *run) playOn(l *lane) error {
	for next := r.nextRound(l); next != nil; next = r.nextRound(l) {
		violations, err := next.run()
		r.note(next, violations)
		if err != nil {
			return fmt.Errorf("%s: %w", next, err)
		}
	}
	return nil
}

// nextRound returns nil when the run is over.
func (r *run) nextRound(l *lane) *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	missing, isOvertime := r.tally.missing(r.required), time.Now().After(r.end)
	needsOvertime := r.failed == 0 && r.started < overtimeRounds && len(missing) > 0
	if r.failed >= *failuresFlag || isOvertime && !needsOvertime {
		return nil
	}
	r.started++
	r.number++
	for isOvertime && !mayExercise(playOf(r.number), missing) {
		r.number++
	}
	number := r.number
	if *roundFlag >= 0 {
		number = *roundFlag
	}
	return newRound(l, r.seed, number, r.started)
}

func (r *run) note(played *round, violations []violation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(violations) > 0 {
		r.failed++
	}
	counted := map[class]bool{}
	for _, v := range violations {
		f := r.findings[v.class]
		if f == nil {
			f = &finding{}
			r.findings[v.class] = f
		}
		if f.evidence == "" || len(v.evidence) < len(f.evidence) {
			f.number, f.about, f.evidence = played.number, played.String(), v.evidence
		}
		if !counted[v.class] {
			f.rounds++
		}
		counted[v.class] = true
	}
}
