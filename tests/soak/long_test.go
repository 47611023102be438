package soak_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// This file has the rounds in which clients move the deadline of one large object, a ledger, beside other writers.

const (
	// A long ledger has enough entries for a look to be remembered, and keys beneath only a few of them.
	longEntries = 1010
	// A wide ledger has a key beneath each entry, and enough of those for its deadline to move in steps.
	wideEntries = 2010
	// busyEntries is how many entries the clients write to.
	busyEntries = 12
	// firstMark is beneath each entry of a wide ledger from the start.
	firstMark = "first"
)

// ledger is one collection to three versions of a program, which know more and more of what is beneath an entry.
type ledger[E any] struct {
	automap.Root
	ID      int                        `json:"id"`
	Words   []string                   `json:"words"`
	Log     automap.AppendList[string] `json:"log"`
	Entries automap.LazyList[E]        `json:"entries"`
}

type leafEntry struct {
	ID    string   `json:"id"`
	Words []string `json:"words,omitempty"`
}

type markedEntry struct {
	ID    string               `json:"id"`
	Marks automap.List[string] `json:"marks"`
}

type fullEntry struct {
	ID    string                     `json:"id"`
	Words []string                   `json:"words,omitempty"`
	Marks automap.List[string]       `json:"marks"`
	Notes automap.AppendList[string] `json:"notes"`
}

// long is a round on a ledger.
type long struct {
	*round
	wide bool
	root string
	// moves counts the new deadlines, steps the writes under the lock, and takeovers the locks taken from their holders.
	moves, steps, takeovers atomic.Int64
	// unaligned says that a move has had an unknown outcome, so that keys may outlive the root.
	unaligned atomic.Bool

	mu sync.Mutex
	// outcomes has that of each write, by its token.
	outcomes map[string]outcome
	story    []string
}

// clerk is a client with a ledger's repositories. As their backend, it sees each of its requests.
type clerk struct {
	backend.Backend
	client *client
	long   *long
	leaf   *automap.Repository[ledger[leafEntry]]
	full   *automap.Repository[ledger[*fullEntry]]
	// looked, moved and aligned tell what the running call has done.
	looked, moved, aligned atomic.Bool
}

func openLedger[E any](l *long, b backend.Backend, cached bool) (*automap.Repository[ledger[E]], error) {
	return automap.NewRepository[ledger[E]](b, append(l.repoOptions(cached), automap.WithName("ledger"))...)
}

func (l *long) newClerk(c *client, b backend.Backend) (k *clerk, err error) {
	k = &clerk{Backend: b, client: c, long: l}
	if k.leaf, err = openLedger[leafEntry](l, k, c.chance(0.5)); err == nil {
		k.full, err = openLedger[*fullEntry](l, k, false)
	}
	return k, err
}

func (r *round) playLong() error {
	l := &long{round: r, wide: playOf(r.number) == wideRound, outcomes: map[string]outcome{}}
	l.root = r.rootKey(&collection{segment: "ledger"}, 1)
	operator, err := l.newClerk(r.newClient(4, "auditor", conditions{}), r.direct)
	if err != nil {
		return err
	}
	if err := l.create(); err != nil {
		return err
	}
	clients, clerks, err := startClients(r, 4, l.newClerk)
	if err != nil {
		return err
	}
	moves, writes, pause := 8, 10, 3*time.Millisecond
	if l.wide {
		moves, writes, pause = 2, 3, maxDelay
	}
	r.underFaults(clients, func(c *client) {
		calls, call := writes, clerks[c].write
		if slices.Index(clients, c) < 2 {
			calls, call = moves, clerks[c].move
		}
		for range calls {
			time.Sleep(c.between(0, pause))
			call()
		}
	})

	l.insist(strayKey, l.checkDeadlines)
	// Without faults or rivals, this move finishes what others have left, and the next finds its look remembered.
	l.unaligned.Store(false)
	operator.moveBy(ledgerUpdate, operator.update(automap.TTL(l.nextLife())))
	if !l.wide {
		operator.moveBy(ledgerTouch, func(ctx context.Context, _ string) error { return operator.leaf.Touch(ctx, "1", l.nextLife()) })
	}
	l.insist(strayKey, l.checkDeadlines)
	l.insist(lostData, operator.checkData)
	l.insist(leftKey, func(ctx context.Context) error {
		return r.empty(ctx, func(ctx context.Context) error { return operator.leaf.Delete(ctx, "1") })
	})
	if len(r.violations) > 0 {
		r.violations[0].evidence += "\nThe calls on the ledger, in seconds:\n" + strings.Join(l.story, "\n")
	}
	return nil
}

func (l *long) create() error {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	if !l.wide {
		return createLedger(ctx, l, longEntries, func(id string) leafEntry { return leafEntry{ID: id} })
	}
	// A writer has died in its steps, and left its lock.
	lock := l.root + deadlineLock
	_, err := l.direct.Write(ctx, backend.WritePlan{Ops: []backend.Op{
		{Kind: backend.Set, Key: lock, Args: []string{"dead"}},
		{Kind: backend.ExpireIn, Key: lock, Args: []string{strconv.FormatInt(leaseTime.Milliseconds(), 10)}},
	}})
	return errors.Join(err, createLedger(ctx, l, wideEntries, func(id string) *markedEntry {
		return &markedEntry{ID: id, Marks: automap.List[string]{firstMark}}
	}))
}

func createLedger[E any](ctx context.Context, l *long, entries int, entry func(id string) E) error {
	repo, err := openLedger[E](l, l.direct, false)
	if err != nil {
		return err
	}
	value := &ledger[E]{ID: 1}
	for i := range entries {
		value.Entries.Add(entry(strconv.Itoa(i)))
	}
	return repo.Save(ctx, value, automap.TTL(longLife))
}

// nextLife is longer each time, so that a Touch is due. No ledger expires within its round.
func (l *long) nextLife() time.Duration { return longLife + time.Duration(l.moves.Add(1))*time.Minute }

// busyEntry returns the id of one of the entries that are written to. They are spread over the list.
func busyEntry(n int) string { return strconv.Itoa(n * (longEntries / busyEntries)) }

// ledgerCall is a call that stores its token if it is applied.
type ledgerCall func(ctx context.Context, token string) error

// ask makes a call, and notes its outcome.
func (k *clerk) ask(name string, call ledgerCall) outcome {
	token := k.client.newToken()
	r := k.client.askAs(name, func(ctx context.Context) error { return call(ctx, token) })
	if r.outcome == notFound {
		k.long.report(lostData, "%s %s finds no ledger", r.client, name)
	}
	k.long.mu.Lock()
	defer k.long.mu.Unlock()
	if name != ledgerTouch {
		k.long.outcomes[token] = r.outcome
	}
	k.long.story = append(k.long.story, fmt.Sprintf("   %s to %s %-10s %s: %s  writes %s", r.start, r.end, r.client, name, r.outcome, token))
	return r.outcome
}

// move gives the ledger a new deadline, mostly a later one, and mostly through the struct that takes the entries for leaves.
func (k *clerk) move() {
	life, c := k.long.nextLife(), k.client
	switch n := c.random.IntN(16); {
	case n < 2 && k.long.wide:
		// To this struct each entry has a live field, so its Touch is one write, and takes no lock.
		k.moveBy(ledgerTouch, func(ctx context.Context, _ string) error { return k.full.Touch(ctx, "1", life) })
	case n < 8:
		k.moveBy(ledgerTouch, func(ctx context.Context, _ string) error { return k.leaf.Touch(ctx, "1", life) })
	case n < 14:
		k.moveBy(ledgerUpdate, k.update(automap.TTL(life)))
	default:
		k.moveBy(ledgerUpdate, k.update(pick(c, []automap.Option{automap.TTL(longLife / 2), automap.Persist()})))
	}
}

func (k *clerk) moveBy(name string, call ledgerCall) {
	k.looked.Store(false)
	k.moved.Store(false)
	k.aligned.Store(false)
	o := k.ask(name, call)
	if o == unknown && k.long.wide {
		k.long.unaligned.Store(true)
	}
	if k.aligned.Load() {
		k.long.tally.count(movedInSteps, o)
	}
	if k.moved.Load() && !k.looked.Load() {
		k.long.tally.count(recalledLook, o)
	}
}

// update adds an entry, or a word to the root.
func (k *clerk) update(options ...automap.Option) ledgerCall {
	addsEntry := k.client.chance(0.5)
	return func(ctx context.Context, token string) error {
		_, err := k.leaf.Update(ctx, "1", func(value *ledger[leafEntry]) error {
			if addsEntry {
				value.Entries.Add(leafEntry{ID: token, Words: []string{token}})
			} else {
				value.Words = append(value.Words, token)
			}
			return nil
		}, options...)
		return err
	}
}

// write changes the ledger, and keeps its deadline. Some of the writes move a look along, some void it, and some keep the rev.
func (k *clerk) write() {
	entry := automap.Path{"1", "entries", busyEntry(k.client.random.IntN(busyEntries))}
	appendTo := func(path automap.Path) ledgerCall {
		return func(ctx context.Context, token string) error {
			list, err := automap.Open[automap.AppendList[string]](k.full, path)
			if err == nil {
				_, err = list.Append(ctx, token)
			}
			return err
		}
	}
	k.ask(ledgerWrite, pick(k.client, []ledgerCall{
		k.update(),
		appendTo(automap.Path{"1", "log"}),
		appendTo(append(entry, "notes")),
		func(ctx context.Context, token string) error {
			_, err := automap.UpdateItem(ctx, k.leaf, entry, func(e *leafEntry) error { e.Words = append(e.Words, token); return nil })
			return err
		},
		func(ctx context.Context, token string) error {
			_, err := automap.UpdateItem(ctx, k.full, entry, func(e *fullEntry) error { e.Marks = append(e.Marks, token); return nil })
			return err
		},
	}))
}

func (k *clerk) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	for _, plan := range plans {
		if slices.ContainsFunc(plan.Ops, opsOn(backend.HScanQuoted, ":entries")) {
			k.looked.Store(true)
		}
	}
	return k.Backend.Read(ctx, plans...)
}

const (
	deadlineLock = "::w:deadline"
	// leaseTime is how long that lock lasts after each step.
	leaseTime = 30 * time.Second
)

// Write checks some deadlines after each write, since the process could die there.
func (k *clerk) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	takesOver := slices.ContainsFunc(plan.Guards, opsOn(backend.ExpiresWithin, deadlineLock))
	if slices.ContainsFunc(plan.Guards, opsOn(backend.Equals, deadlineLock)) && k.client.faultRate > 0 && k.long.steps.Add(1)%5 == 0 {
		// Most requests of a move are reads, so its steps would seldom meet a fault by chance.
		k.long.network.ambush(k.long.root + deadlineLock)
	}
	if takesOver {
		// A round has no seconds to wait for a silent writer. This also takes the lock from one that is only slow.
		silence := min(maxDelay<<min(k.long.takeovers.Load(), 10), leaseTime)
		left := max(number(plan.Guards[0].Args[0]), (leaseTime - silence).Milliseconds())
		plan.Guards = []backend.Op{{Kind: backend.ExpiresWithin, Key: plan.Guards[0].Key, Args: []string{strconv.FormatInt(left, 10)}}}
	}
	result, err := k.Backend.Write(ctx, plan)
	if result.Failed != nil {
		return result, err
	}
	if takesOver && err == nil {
		k.long.takeovers.Add(1)
		k.long.tally.count(lockTakenOver, ok)
	}
	for _, op := range plan.Ops {
		if op.Kind == backend.ExpireAlong {
			k.aligned.Store(true)
		} else if op.Kind == backend.ExpireIn && op.Key == k.long.root {
			k.moved.Store(true)
		}
	}
	k.long.checkSomeDeadlines(k.client.name)
	return result, err
}

// checkSomeDeadlines checks the keys that clients write to, at one instant. While steps are under way, they may outlive the root.
func (l *long) checkSomeDeadlines(writer string) {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	keys := []string{l.root + metaSuffix, l.root + ":log", l.root + ":entries"}
	for n := range busyEntries {
		entry := l.root + ":entries:" + busyEntry(n)
		keys = append(keys, entry+":marks", entry+":notes")
	}
	if err := l.compareDeadlines(ctx, keys, l.wide); err != nil {
		l.report(strayKey, "at %s, after a write of %s: %v", now(), writer, err)
	}
}

func (l *long) checkDeadlines(ctx context.Context) error {
	keys, err := l.keys(ctx)
	if err != nil {
		return err
	}
	return l.compareDeadlines(ctx, slices.DeleteFunc(keys, isLease), l.unaligned.Load())
}

// compareDeadlines checks that each of the keys that exists has the root's deadline, or with mayOutlive a later one.
func (l *long) compareDeadlines(ctx context.Context, keys []string, mayOutlive bool) error {
	lives, err := l.lives(ctx, append(keys, l.root)...)
	root := lives[l.root]
	for key, own := range lives {
		outlives := own.deadline == "" || root.deadline != "" && number(own.deadline) > number(root.deadline)
		if own.exists && own != root && (!mayOutlive || !outlives) {
			return fmt.Errorf("%q is %+v, and its root is %+v", key, own, root)
		}
	}
	return err
}

// checkData checks that the ledger has all that it began with, each acknowledged write once, and no refused one.
func (k *clerk) checkData(ctx context.Context) error {
	value, err := k.full.Fetch(ctx, "1", automap.With("log", "entries.notes"))
	if err != nil {
		return err
	}
	words, entries := slices.Concat(value.Words, value.Log.Items()), 0
	for _, e := range value.Entries.Items() {
		words = append(words, slices.Concat(e.Words, e.Marks, e.Notes.Items())...)
		if _, err := strconv.Atoi(e.ID); err == nil {
			entries++
		}
	}
	marks := len(words) - len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == firstMark }))
	wantEntries, wantMarks := longEntries, 0
	if k.long.wide {
		wantEntries, wantMarks = wideEntries, wideEntries
	}
	if entries != wantEntries || marks != wantMarks {
		return fmt.Errorf("%d of the first %d entries are left, and %d of their %d marks", entries, wantEntries, marks, wantMarks)
	}
	return checkTokens(words, k.long.outcomes)
}

// checkTokens checks that the words have the token of each acknowledged write once, and that of no refused one.
func checkTokens(words []string, outcomes map[string]outcome) error {
	stored := map[string]int{}
	for _, word := range words {
		stored[word]++
	}
	for token, o := range outcomes {
		if n := stored[token]; n > 1 || n == 0 && o == ok || n == 1 && o != ok && o != unknown {
			return fmt.Errorf("%s is stored %d times, and the outcome of its write was: %s", token, n, o)
		}
	}
	return nil
}
