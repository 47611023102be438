package bank

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/automap/automap"
)

// Answer is what the caller of a transfer was told.
type Answer string

// The answers. Each error but ErrOutcomeUnknown is a refusal.
const (
	Acknowledged Answer = "acknowledged"
	Refused      Answer = "refused"
	Unknown      Answer = "unknown"
)

// Receipts records the answer to each transfer. The zero value is ready, and it is safe for concurrent use.
type Receipts struct {
	mu      sync.Mutex
	answers map[Transfer]Answer
}

// Add records the answer to a transfer.
func (r *Receipts) Add(t Transfer, answer Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers == nil {
		r.answers = map[Transfer]Answer{}
	}
	r.answers[t] = answer
}

func (r *Receipts) all() map[Transfer]Answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.answers)
}

// Count returns how many transfers got an answer.
func (r *Receipts) Count(answer Answer) (n int) {
	for _, a := range r.all() {
		if a == answer {
			n++
		}
	}
	return n
}

// Audit checks that the sum is kept, and that each transfer is stored as its answer says: an acknowledged one once, a
// refused one not at all, and an unknown one either way, but never in part. It returns the tokens of those that are stored.
// It reads one account after another, so a write that arrives meanwhile can make it fail.
func (b *Bank) Audit(ctx context.Context, receipts *Receipts) (stored map[string]bool, err error) {
	postings, err := b.readJournals(ctx)
	if err != nil {
		return nil, err
	}
	stored = map[string]bool{}
	for t, answer := range receipts.all() {
		got := postings[t.Token]
		delete(postings, t.Token)
		whole := len(got) == 2 && slices.Contains(got, booking{t.From, -t.Amount}) && slices.Contains(got, booking{t.To, t.Amount})
		allowed := whole && answer != Refused || len(got) == 0 && answer != Acknowledged
		if !allowed {
			return nil, fmt.Errorf("the transfer %+v was %s, and the journals have %+v of it", t, answer, got)
		}
		if whole {
			stored[t.Token] = true
		}
	}
	if len(postings) > 0 {
		return nil, fmt.Errorf("the journals have transfers that nobody made: %+v", postings)
	}
	return stored, nil
}

// booking is a posting as it was found in an account.
type booking struct {
	Account Address
	Amount  int64
}

// readJournals returns the postings by their tokens, and checks the balances against them.
func (b *Bank) readJournals(ctx context.Context) (map[string][]booking, error) {
	postings, sum := map[string][]booking{}, int64(0)
	for _, at := range Accounts {
		a, err := b.repos[at.Collection].Fetch(ctx, at.ID, automap.With("journal"))
		if err != nil {
			return nil, err
		}
		posted := int64(openingBalance)
		for _, p := range a.Journal.Items() {
			postings[p.Token] = append(postings[p.Token], booking{at, p.Amount})
			posted += p.Amount
		}
		if a.Balance != posted {
			return nil, fmt.Errorf("%v has the balance %d, and its journal comes to %d: %+v", at, a.Balance, posted, a.Journal.Items())
		}
		sum += a.Balance
	}
	if opening := int64(openingBalance * len(Accounts)); sum != opening {
		return nil, fmt.Errorf("the balances add up to %d, and began as %d", sum, opening)
	}
	return postings, nil
}

// CheckIndexes checks that an indexed bank finds each account under its balance, and in the order of the balances.
func (b *Bank) CheckIndexes(ctx context.Context) error {
	if !b.indexed {
		return nil
	}
	for _, at := range Accounts {
		repo := b.repos[at.Collection]
		a, err := repo.Fetch(ctx, at.ID)
		if err != nil {
			return err
		}
		from := automap.Query{Where: map[string]any{"tenant": Tenant}, Field: "balance", Min: a.Balance}
		hits, _, err := repo.Find(ctx, from)
		if err != nil {
			return err
		}
		found := slices.ContainsFunc(hits, func(hit *account) bool { return hit.ID == a.ID })
		ordered := slices.IsSortedFunc(hits, func(x, y *account) int { return cmp.Compare(x.Balance, y.Balance) })
		n, err := repo.Count(ctx, from)
		if err != nil {
			return err
		}
		if !found || !ordered || n != len(hits) {
			return fmt.Errorf("from the balance of %v up, Find gives %d accounts (that one: %t, in order: %t) and Count %d", at, len(hits), found, ordered, n)
		}
	}
	return nil
}
