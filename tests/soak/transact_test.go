package soak_test

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/automap/automap"
)

const (
	paymentCall     = "shop: a payment by Transact"
	repeatedPayment = "shop: Transact starts again"
)

// payment is an entry of the shop's ledger.
type payment struct {
	Token  string `json:"token"`
	From   string `json:"from"`
	To     string `json:"to"`
	Amount int64  `json:"amount"`
}

var errTooPoor = errors.New("the wallet has too little credit")

// pay moves credit between two wallets by Transact.
func (t *till) pay() {
	turn := t.random.Perm(len(walletIDs))
	p := payment{Token: t.newToken(), From: walletIDs[turn[0]], To: walletIDs[turn[1]], Amount: 1 + t.random.Int64N(40)}
	t.shop.note(t.shop.payments, p.Token, unknown)
	t.ambushText(t.ledger.Key())
	runs := 0
	r := t.askAs(paymentCall, func(ctx context.Context) error {
		return automap.Transact(ctx, func() ([]automap.Change, error) {
			runs++
			return t.preparePayment(ctx, p)
		})
	})
	t.shop.note(t.shop.payments, p.Token, r.outcome)
	if runs > 1 {
		t.tally.count(repeatedPayment, r.outcome)
	}
	if r.outcome != ok && r.outcome != unknown && r.outcome != failed {
		t.report(wrongError, "%s %s of %+v: %s", r.client, r.call, p, r.outcome)
	}
	t.checkPayments()
}

func (t *till) preparePayment(ctx context.Context, p payment) ([]automap.Change, error) {
	from, fromErr := t.wallets.Fetch(ctx, p.From)
	to, toErr := t.wallets.Fetch(ctx, p.To)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	if from.Credit < p.Amount {
		return nil, errTooPoor
	}
	from.Credit, to.Credit = from.Credit-p.Amount, to.Credit+p.Amount
	// The pause lets rivals in, on memory too.
	time.Sleep(t.between(0, time.Millisecond))
	return []automap.Change{t.wallets.Saving(from), t.wallets.Saving(to), t.ledger.Appending(p)}, nil
}

// checkPayments checks, in one snapshot, that the ledger has each payment as its answer says, and leads to the credit of
// each wallet. So the wallets keep their sum.
func (t *till) checkPayments() {
	outcomes := t.shop.answers(t.shop.payments)
	var s snapshot
	var ledger []payment
	got, want := map[string]int64{}, map[string]int64{}
	addStream(&s, t.ledger.Key(), &ledger)
	for _, id := range walletIDs {
		addJSON(&s, t.shop.keyOf("wallet", id), func(w struct{ Credit int64 }) { got[id] = w.Credit })
		want[id] = openingCredit
	}
	if !s.take(t.round) {
		return
	}
	var tokens []string
	for _, p := range ledger {
		tokens = append(tokens, p.Token)
		want[p.From] -= p.Amount
		want[p.To] += p.Amount
	}
	if err := checkTokens(tokens, outcomes); err != nil {
		t.report(wrongPayment, "%v\n%+v", err, ledger)
	}
	if !maps.Equal(got, want) {
		t.report(wrongCredit, "the wallets have %v, and the ledger comes to %v\n%+v", got, want, ledger)
	}
}
