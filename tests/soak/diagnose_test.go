package soak_test

import (
	"fmt"
	"slices"
	"strings"
)

// class is a kind of violation.
type class string

const (
	tornAtDeadline   class = "a write at the deadline left the object neither whole nor gone"
	loadedOverwrite  class = "a write overwrote a rival's change to a field that it had loaded"
	falseDeletion    class = "Commit(Deleting) returned nil for an object that it did not delete"
	respelledID      class = "an id in another spelling missed its object"
	refusedButStored class = "a refused write was stored"
	appliedTwice     class = "a write was applied twice"
	unexplained      class = "no order of the calls explains their answers"
	searchGaveUp     class = "the checker ran out of budget"
	wrongError       class = "a call failed in a way that no fault excuses"
	wrongHit         class = "a query gave what does not match"
	wrongIndex       class = "an index disagrees with the objects"
	heldTwice        class = "a unique value is held twice"
	falseDuplicate   class = "a write was refused for a unique value that no other object had"
	wrongBooks       class = "the accounts disagree with the answers to the transfers"
	wrongProfile     class = "two versions of a struct disagree with what was written"
	droppedKeyLeft   class = "a dropped member has left data behind"
	strayKey         class = "a key does not share its object's life"
	lostData         class = "a large object does not hold what was written to it"
	staleLoad        class = "a load was stored after its id had been invalidated"
	brokenFailOpen   class = "FailOpen gave an error that it should have tolerated"
	lostLoadError    class = "the error of a load did not fail its call"
	wrongManifest    class = "a manifest disagrees with the keys"
	needlessRefusal  class = "an index was refused though it had not been evicted"
	leftKey          class = "a key is left after all objects were deleted"
	evictedEarly     class = "an object was evicted with too few newer ones"
	overLimit        class = "a bounded collection holds too many objects"

	wrongStream     class = "no order of the calls on a channel explains their answers"
	twoIDs          class = "a value that was appended once has had two ids"
	ownerlessStream class = "a stream's key or meta field has outlived its owner"
	wrongFollower   class = "a follower got an entry or an error that the stream does not explain"
	stuckFollower   class = "a follower did not come to the end"
	wrongWatcher    class = "a watcher got a state that its object did not have then"
	repeatedState   class = "a watcher got a state twice in a row"
	stuckWatcher    class = "a watcher did not come to the last state"
	leftGoroutine   class = "a goroutine has outlived the watchers"

	wrongCheckout class = "the outbox disagrees with the answers to the checkouts"
	tornCheckout  class = "the stock, the orders, the carts and the outbox disagree"
	oversold      class = "more was sold than was in stock"
	falseSoldOut  class = "a checkout was refused though there was enough in stock"
	wrongPayment  class = "the ledger disagrees with the answers to the payments"
	wrongCredit   class = "the wallets disagree with the ledger"
)

// violation is a broken promise, with what a reader needs to follow it.
type violation struct {
	class    class
	evidence string
}

// excuse is a known way to break the model. It names a history that is impossible as it stands, and possible once
// relax has been applied to each event. It never lets one pass.
type excuse struct {
	class class
	relax func(*event)
}

// excuses has the broadest first, so that a narrower one is preferred where either would do.
var excuses = []excuse{
	{tornAtDeadline, func(e *event) { e.tears = true }},
	{respelledID, func(e *event) {
		if e.respelled && e.certainty == once {
			e.certainty = atMostOnce
		}
	}},
	{loadedOverwrite, func(e *event) { e.loaded = nil }},
	{falseDeletion, func(e *event) {
		if e.deletes && e.needs == present && e.certainty == once {
			e.certainty = atMostOnce
		}
	}},
}

// judge returns the violations in the history of one object.
func judge(object string, events []event, budget int) []violation {
	if stale := staleLoads(events); len(stale) > 0 {
		return []violation{{staleLoad, fmt.Sprintf("%s is stale. ", events[stale[0]].token) + recount(object, events, deadEnd{event: -1})}}
	}
	verdict, end := explain(events, budget)
	switch verdict {
	case explained:
		return nil
	case undecided:
		return []violation{{searchGaveUp, recount(object, events, end)}}
	default:
	}
	if c, ok := plainCause(events); ok {
		return []violation{{c, recount(object, events, end)}}
	}
	if verdict, end := explainWith(events, excuses); verdict != explained {
		return []violation{{unexplained, recount(object, events, end)}}
	}
	var found []violation
	needed := excuses
	for _, x := range excuses {
		others := slices.DeleteFunc(slices.Clone(needed), func(o excuse) bool { return o.class == x.class })
		if verdict, end := explainWith(events, others); verdict == explained {
			needed = others
		} else {
			found = append(found, violation{x.class, recount(object, events, end)})
		}
	}
	return found
}

func explainWith(events []event, granted []excuse) (verdict, deadEnd) {
	events = slices.Clone(events)
	for i := range events {
		for _, x := range granted {
			x.relax(&events[i])
		}
	}
	return explain(events, searchBudget)
}

// plainCause names a violation that shows in a single read.
func plainCause(events []event) (class, bool) {
	seen := map[string]bool{}
	addSeenTokens(seen, events)
	for _, e := range events {
		if e.certainty == noEffect && seen[e.token] {
			return refusedButStored, true
		}
		for _, p := range []place{log, notesA, notesB} {
			entries := slices.Sorted(strings.FieldsSeq(e.saw[p]))
			if len(slices.Compact(entries)) < length(e.saw[p]) {
				return appliedTwice, true
			}
		}
	}
	return "", false
}

// recount prints a history, and marks the event at which the search got stuck.
func recount(object string, events []event, end deadEnd) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The history of %s, in seconds:\n", object)
	for i := range events {
		if i == end.event {
			fmt.Fprintf(&text, ">> %s\n>> No order of the calls gets past this one. The model has: %s\n", &events[i], end.state)
		} else {
			fmt.Fprintf(&text, "   %s\n", &events[i])
		}
	}
	return text.String()
}
