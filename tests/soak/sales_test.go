package soak_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/automap/automap/backend"
)

// This file checks a shop's stock, orders, carts and outbox against each other. It reads them at one instant, so it
// can do so while others write.

// books is a snapshot of what checkouts write.
type books struct {
	// outcomes has the answers that had been given before the snapshot.
	outcomes map[string]outcome
	stock    int64
	outbox   []sale
	// hasOrder has an entry for each token of outcomes, and bought one for each cart.
	hasOrder map[string]bool
	bought   map[string][]string
}

// answers returns a copy of s.sales or s.payments.
func (s *shop) answers(outcomes map[string]outcome) map[string]outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(outcomes)
}

func (t *till) readBooks() (b books, succeeded bool) {
	b = books{outcomes: t.shop.answers(t.shop.sales), hasOrder: map[string]bool{}, bought: map[string][]string{}}
	var s snapshot
	addJSON(&s, t.stock.Key(), func(n int64) { b.stock = n })
	addStream(&s, t.outbox.Key(), &b.outbox)
	for _, id := range cartIDs {
		addJSON(&s, t.shop.keyOf("cart", id), func(c struct{ Bought []string }) { b.bought[id] = c.Bought })
	}
	for token := range b.outcomes {
		s.add(backend.Op{Kind: backend.Type, Key: t.shop.keyOf("order", orderID(token))}, func(r backend.Reply) { b.hasOrder[token] = isKey(r) })
	}
	succeeded = s.take(t.round)
	return b, succeeded
}

// levels returns the stock as the outbox gives it: at the opening, and after each entry.
func (b books) levels() []int64 {
	levels := []int64{openingStock}
	for i, s := range b.outbox {
		levels = append(levels, levels[i]+s.Delta)
	}
	return levels
}

func (t *till) checkSales() {
	b, succeeded := t.readBooks()
	if !succeeded {
		return
	}
	t.seen = len(b.outbox)
	var tokens []string
	for _, s := range b.outbox {
		tokens = append(tokens, s.Token)
	}
	if err := checkTokens(tokens, b.outcomes); err != nil {
		t.report(wrongCheckout, "%v\n%+v", err, b)
	}
	if err := b.checkAgreement(); err != nil {
		t.report(tornCheckout, "%v\n%+v", err, b)
	}
	if lowest := slices.Min(b.levels()); lowest < 0 {
		t.report(oversold, "the stock has been %d\n%+v", lowest, b)
	}
}

func (b books) checkAgreement() error {
	if want := b.levels()[len(b.outbox)]; b.stock != want {
		return fmt.Errorf("the stock is %d, and the outbox comes to %d", b.stock, want)
	}
	ordered, bought := map[string]bool{}, map[string][]string{}
	for _, s := range b.outbox {
		ordered[s.Token], bought[s.Cart] = s.HasOrder, append(bought[s.Cart], s.Token)
	}
	for token, there := range b.hasOrder {
		if there != ordered[token] {
			return fmt.Errorf("%s has an order: %t, and the outbox says %t", token, there, ordered[token])
		}
	}
	for id, tokens := range b.bought {
		if !slices.Equal(tokens, bought[id]) {
			return fmt.Errorf("%s has bought %v, and the outbox says %v", id, tokens, bought[id])
		}
	}
	return nil
}

// checkSoldOut checks that the stock has been too low for a refused checkout, at some time since the client last looked.
func (t *till) checkSoldOut(refused sale) {
	b, succeeded := t.readBooks()
	if succeeded && slices.Min(b.levels()[min(t.seen, len(b.outbox)):])+refused.Delta >= 0 {
		t.report(falseSoldOut, "%+v was refused after entry %d\n%+v", refused, t.seen, b)
	}
}
