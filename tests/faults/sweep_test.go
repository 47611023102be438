package faults_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// mishap is what happens to one write request of a call.
type mishap struct {
	name   string
	action redistest.Action
	// rival has another client write before the caller learns of the failure.
	rival bool
	// cancels ends the caller's context before the caller learns of the failure.
	cancels bool
	// overtakes delivers a late request just ahead of the caller's next write, and not after the call.
	overtakes bool
}

var mishaps = []mishap{
	{name: "turned away", action: redistest.Fail},
	{name: "not sent", action: redistest.Refuse},
	{name: "not sent, rival", action: redistest.Refuse, rival: true},
	{name: "not sent, cancelled", action: redistest.Refuse, cancels: true},
	{name: "cut", action: redistest.Cut},
	{name: "reply dropped", action: redistest.DropReply},
	{name: "reply dropped, rival", action: redistest.DropReply, rival: true},
	{name: "reply dropped, cancelled", action: redistest.DropReply, cancels: true},
	{name: "late", action: redistest.Late},
	{name: "late, ahead of the retry", action: redistest.Late, overtakes: true},
	{name: "late, rival", action: redistest.Late, rival: true},
	{name: "late, cancelled", action: redistest.Late, cancels: true},
}

const refusal = "NOREPLICAS Not enough good replicas to write."

type step int

const (
	mine step = iota
	theirs
)

// reference runs the steps with no fault, and returns the state and the class of the method's error.
func (m method) reference(t *testing.T, steps ...step) (after string, class error) {
	b := memory.New()
	repo := must.Open[account](t, b)
	write := m.begin(t, repo, repo)
	for _, s := range steps {
		if s == theirs {
			rival(t, repo)
		} else if err := write(t.Context()); err != nil {
			classes := []error{automap.ErrConflict, automap.ErrExists}
			i := slices.IndexFunc(classes, func(class error) bool { return errors.Is(err, class) })
			require.NotEqual(t, -1, i, "%v", err)
			class = classes[i]
		}
	}
	return state(t, b), class
}

type sweep struct {
	bed     *testbed.Bed
	backend backend.Backend
	proxy   *redistest.Proxy
	writes  redistest.Match
}

// TestSweep fails each write request of each method in each way. The call must end as it does with no fault, or else
// say truly that it failed or cannot tell. Unless the run is long, the drivers share the methods between them.
func TestSweep(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		t.Parallel()
		s := sweep{bed: bed}
		s.backend, s.proxy, s.writes = proxied(t, bed)
		for i, m := range methods {
			if !testbed.Long() && bed.Name != []string{"goredis", "rueidis"}[i%2] {
				continue
			}
			t.Run(m.name, func(t *testing.T) {
				requests, decisive := s.survey(t, m)
				for n := 1; n <= requests; n++ {
					for _, h := range mishaps {
						t.Run(fmt.Sprintf("%d/%s", n, h.name), func(t *testing.T) { s.try(t, m, h, n, decisive) })
					}
				}
			})
		}
	})
}

func (s sweep) begin(t *testing.T, m method) write {
	s.proxy.Clear()
	s.bed.Reset()
	return m.begin(t, must.Open[account](t, s.bed.Backend), must.Open[account](t, s.backend))
}

// survey counts a method's write requests, and finds the one that changes the account.
func (s sweep) survey(t *testing.T, m method) (requests, decisive int) {
	write := s.begin(t, m)
	after, _ := m.reference(t, mine)
	var mu sync.Mutex
	s.proxy.Inject(s.writes, redistest.Fault{After: func(redistest.Request) {
		mu.Lock()
		defer mu.Unlock()
		requests++
		if decisive == 0 && state(t, s.bed.Backend) == after {
			decisive = requests
		}
	}})
	require.NoError(t, write(t.Context()))
	mu.Lock()
	defer mu.Unlock()
	require.NotZero(t, decisive)
	return requests, decisive
}

// inject aims a mishap at the nth write. The function that it returns lets a late request reach the server.
func (s sweep) inject(t *testing.T, h mishap, n int, cancel func()) (deliver func()) {
	meanwhile := func(redistest.Request) {
		if h.rival {
			rival(t, must.Open[account](t, s.bed.Backend))
		}
		if h.cancels {
			cancel()
		}
	}
	fault, deliver := redistest.Fault{Action: h.action, Error: refusal, Before: meanwhile}, func() {}
	switch h.action {
	case redistest.DropReply:
		fault.Before, fault.After = nil, meanwhile
	case redistest.Late:
		hold, delivered := make(chan struct{}), make(chan struct{})
		fault.Hold, fault.After = hold, func(redistest.Request) { close(delivered) }
		deliver = sync.OnceFunc(func() {
			close(hold)
			<-delivered
		})
	default:
	}
	s.proxy.ResetTraffic()
	s.proxy.Inject(s.writes.Nth(n), fault)
	if h.overtakes {
		// This rule does not see the request that the first one chooses.
		s.proxy.Inject(s.writes.Nth(n), redistest.Fault{Before: func(redistest.Request) { deliver() }})
	}
	return deliver
}

func (s sweep) try(t *testing.T, m method, h mishap, n, decisive int) {
	write := s.begin(t, m)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	deliver := s.inject(t, h, n, cancel)
	err := write(ctx)
	require.NotZero(t, s.proxy.Traffic().Faults)

	steps := []step{theirs, mine}
	if !h.rival {
		steps = []step{mine}
	} else if n > decisive || n == decisive && h.action == redistest.DropReply {
		steps = []step{mine, theirs}
	}
	unapplied := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s == mine })

	switch {
	case h.action == redistest.Fail && n <= decisive:
		require.ErrorContains(t, err, refusal)
		require.NotErrorIs(t, err, automap.ErrOutcomeUnknown)
		steps, err = unapplied, nil
	case h.cancels && n < decisive:
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, automap.ErrOutcomeUnknown)
		steps, err = unapplied, nil
	case n == decisive && (m.live || h.cancels || m.creates && h.action != redistest.DropReply):
		require.ErrorIs(t, err, automap.ErrOutcomeUnknown)
		err = nil
		if m.resumes {
			err = write(t.Context())
		} else if h.action == redistest.Refuse || h.action == redistest.Cut || m.creates && h.rival {
			steps = unapplied
		}
	}
	deliver()

	want, class := m.reference(t, steps...)
	require.ErrorIs(t, err, class)
	require.Equal(t, want, state(t, s.bed.Backend))
}
