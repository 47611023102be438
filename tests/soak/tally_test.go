package soak_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
)

// These are counted beside the calls, the edits and the faults.
const (
	checkedRound     = "rounds checked"
	clockJump        = "rounds dropped, as the clock jumped"
	collectionOf     = "rounds with a collection: "
	aimedWrite       = "writes aimed at a deadline"
	repeatedCall     = "a call again after ErrOutcomeUnknown"
	cancelledContext = "fault: context ends early"
	auditRead        = "audit"

	ledgerTouch   = "ledger: Touch"
	ledgerUpdate  = "ledger: Update with a deadline"
	ledgerWrite   = "ledger: a write that keeps the deadline"
	recalledLook  = "ledger: a deadline moved by a remembered look"
	movedInSteps  = "ledger: a deadline moved in steps"
	lockTakenOver = "ledger: a silent writer's lock taken over"
)

// required lists what must have succeeded at least once, for a run to count.
func required() []string {
	names := []string{checkedRound, aimedWrite, repeatedCall, cancelledContext, auditRead, boundedCreate, "TTL", "ExpireAt", "Persist"}
	names = append(append(names, evictions...), invalidatedLoad, unstoredLoad, failedOpen, failedLoad)
	names = append(names, ledgerTouch, ledgerUpdate, ledgerWrite, recalledLook, movedInSteps, lockTakenOver)
	names = append(names, sharedTagCommit, "Find"+byWhere, "Count"+byWhere, "UpdateWhere"+byWhere, "DeleteWhere"+byWhere)
	names = append(append(names, transferCall, indexedTransferCall), deployCalls()...)
	names = slices.Concat(names, streamCalls(), audienceCalls(), shopCalls())
	for _, c := range calls[plain]() {
		names = append(names, c.name)
	}
	for _, e := range slices.Concat(indexedEdits, tupleEdits, eagerEdits, lazyEditTable) {
		names = append(names, e.name)
	}
	for _, f := range faults {
		names = append(names, f.name)
	}
	for _, k := range kinds() {
		names = append(names, collectionOf+k.label)
	}
	return names
}

// mayExercise reports whether a play is worth its time in a run that goes on only for the missing names.
func mayExercise(p play, missing []string) bool {
	var names []string
	switch p {
	case steadyStreamRound, mortalStreamRound, evictedStreamRound:
		names = append(streamCalls(), audienceCalls()...)
	case shopRound:
		names = shopCalls()
	case transferRound:
		names = []string{transferCall, indexedTransferCall}
	case deployRound:
		names = deployCalls()
	default:
		return true
	}
	return slices.ContainsFunc(missing, func(name string) bool { return name == movedIn[p] || slices.Contains(names, name) })
}

// tally counts what a run has exercised, by name and outcome. The zero value is ready.
type tally struct {
	mu     sync.Mutex
	counts map[string]map[outcome]int
}

func (t *tally) count(name string, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]map[outcome]int{}
	}
	if t.counts[name] == nil {
		t.counts[name] = map[outcome]int{}
	}
	t.counts[name][o]++
}

// missing returns those of the names that have never succeeded.
func (t *tally) missing(names []string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return t.counts[name][ok] > 0 })
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	columns := []outcome{ok, notFound, exists, conflict, duplicate, trimmed, outOfRange, unbuilt, unknown, failed, wrong}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, o := range columns {
		fmt.Fprintf(table, "%s\t", o)
	}
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintln(table)
		for _, o := range columns {
			fmt.Fprintf(table, "%s\t", spellNumber(int64(t.counts[name][o])))
		}
		fmt.Fprint(table, "  ", name)
	}
	_ = table.Flush()
	return text.String()
}
