package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/automap/automap"
)

// outcome is the class of a call's error.
type outcome string

const (
	ok        outcome = "ok"
	unknown   outcome = "unknown"
	notFound  outcome = "not found"
	exists    outcome = "exists"
	conflict  outcome = "conflict"
	duplicate outcome = "duplicate"
	// trimmed is ErrTrimmed, and outOfRange is ErrOutOfRange.
	trimmed    outcome = "trimmed"
	outOfRange outcome = "out of range"
	// failed is an error of the connection or the context. It promises that nothing was stored.
	failed outcome = "failed"
	// unbuilt is the refusal to use an index that was evicted. It promises that nothing was stored.
	unbuilt outcome = "unbuilt"
	// wrong is an error that no call of the soak should get.
	wrong outcome = "wrong"
	// retried is a run of a callback that was followed by another.
	retried outcome = "retried"
)

// outcomes is in order of precedence. A call that is cancelled between two attempts also matches the error of the first.
var outcomes = []struct {
	err     error
	outcome outcome
}{
	{automap.ErrCorrupt, wrong}, {automap.ErrInvalid, wrong}, {automap.ErrTooLarge, wrong},
	{automap.ErrUnsupported, wrong}, {automap.ErrNotReplicated, wrong},
	{automap.ErrOutcomeUnknown, unknown}, {context.Canceled, failed}, {context.DeadlineExceeded, failed},
	{automap.ErrNotFound, notFound}, {automap.ErrExists, exists}, {automap.ErrConflict, conflict},
	{automap.ErrDuplicate, duplicate}, {automap.ErrTrimmed, trimmed}, {automap.ErrOutOfRange, outOfRange},
}

func outcomeOf(err error) outcome {
	if err == nil {
		return ok
	}
	if errors.Is(err, automap.ErrNeedsReindex) {
		return unbuilt
	}
	for _, o := range outcomes {
		if errors.Is(err, o.err) {
			return o.outcome
		}
	}
	return failed
}

// result is who made a call, when, and how it ended.
type result struct {
	client, call string
	start, end   instant
	outcome      outcome
	// respelled says that the call was given an id in another spelling.
	respelled bool
	// trouble is complete once the call has ended. It is nil for what is no call of a client.
	trouble *trouble
}

// openEnded returns the time in which a write can take place. One of unknown outcome can at any later time.
func (r result) openEnded() result {
	if r.outcome == unknown {
		r.end = never
	}
	return r
}

// client is one goroutine of a round.
type client struct {
	*round
	name   string
	random *rand.Rand
	// conditions is the round's, or the zero value for a client that checks the store.
	conditions
	// cached says that its repositories have WithCache.
	cached bool
	// callers has the client's access to each of the round's collections.
	callers []caller
	// call names the entry of the table that is running, and respelled says that it has respelled an id.
	call      string
	respelled bool
	// trouble is that of the call that is running.
	trouble *trouble
	// cancelNext ends the context of the next call early.
	cancelNext bool
	tokens     int
}

func (c *client) chance(p float64) bool { return c.random.Float64() < p }

func (c *client) between(least, most time.Duration) time.Duration {
	return least + time.Duration(c.random.Int64N(int64(most-least)))
}

func pick[E any](c *client, from []E) E { return from[c.random.IntN(len(from))] }

// newToken returns a word that no other write of the round has.
func (c *client) newToken() string {
	c.tokens++
	return fmt.Sprintf("%c%d", c.name[0], c.tokens)
}

func (c *client) argument(token string) argument {
	return argument{token: token, key: pick(c, keys), n: 1 + c.random.Int64N(999)}
}

// spell gives an id as calls take it.
func (c *client) spell(id int) string {
	if c.oddSpellings && c.chance(0.3) {
		c.respelled = true
		return "00" + strconv.Itoa(id)
	}
	return strconv.Itoa(id)
}

// hangLimit is how long a call may take, on however slow a machine.
const hangLimit = time.Minute

// ask makes the call that is running, through fn.
func (c *client) ask(fn func(context.Context) error) result { return c.askAs(c.call, fn) }

// askAs makes one call of the library, whose context may end early, and counts it under the given name.
func (c *client) askAs(name string, fn func(context.Context) error) result {
	patient, stop := context.WithTimeout(context.Background(), hangLimit)
	defer stop()
	ctx, cancel := c.impatient(patient)
	defer cancel()

	// A callback may make calls of its own.
	outer := c.trouble
	c.trouble = &trouble{call: name}
	defer func() { c.trouble = outer }()

	start := now()
	err := fn(context.WithValue(ctx, troubleKey{}, c.trouble))
	c.trouble.noteEnd(ctx)
	r := result{client: c.name, call: name, start: start, end: now(), outcome: outcomeOf(err), respelled: c.respelled, trouble: c.trouble}
	c.respelled = false
	c.tally.count(name, r.outcome)
	if r.outcome == unbuilt {
		c.refusals.add(event{result: r, detail: err.Error()})
	}
	if r.outcome == wrong || patient.Err() != nil {
		c.report(wrongError, "%s to %s %s %s: %v", r.start, r.end, c.name, name, err)
	}
	return r
}

// impatient now and then returns a context that ends within the time that a call takes. go-redis treats a deadline
// and a cancellation differently, so both occur.
func (c *client) impatient(ctx context.Context) (context.Context, context.CancelFunc) {
	if !c.cancelNext && !c.chance(c.faultRate) {
		return ctx, func() {}
	}
	c.cancelNext = false
	c.tally.count(cancelledContext, ok)
	patience := c.between(0, 3*time.Millisecond)
	if c.chance(0.5) {
		return context.WithTimeout(ctx, patience)
	}
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(patience, cancel)
	return ctx, cancel
}

// maxRepeats is how often a call is made again after ErrOutcomeUnknown.
const maxRepeats = 2

// askUntilKnown mostly makes a call again while its outcome is unknown, as docs/guarantees.md advises. The result
// spans all attempts.
func (c *client) askUntilKnown(fn func(context.Context) error) (r result, repeated bool) {
	r = c.ask(fn)
	for n := 0; r.outcome == unknown && n < maxRepeats && c.chance(0.8); n++ {
		again := c.askAs(repeatedCall, fn)
		r.call, r.end, repeated = fmt.Sprintf("%s, again (%s)", r.call, again.outcome), again.end, true
		// The outcome was unknown, so a write may be on its way, whichever attempt has sent it.
		r.trouble.failedStep.Store(true)
		r.trouble.strayWrite.Store(true)
		// Only these answers settle the earlier attempt. Any other is about the repetition alone.
		if again.outcome == ok || again.outcome == conflict || again.outcome == notFound {
			r.outcome = again.outcome
		}
	}
	return r, repeated
}

// reportPanic turns a panic into a violation, so that it is printed with its seed. It must be deferred.
func (c *client) reportPanic() {
	if cause := recover(); cause != nil {
		c.report(wrongError, "%s %s panics: %v\n%s", c.name, c.call, cause, debug.Stack())
	}
}
