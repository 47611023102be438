package soak_test

import (
	"context"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/tests/cluster/bank"
)

// This file has the rounds in which clients move money between the accounts of one tenant, each time by a Commit.

const (
	transferCall        = "bank: a transfer"
	indexedTransferCall = "bank: a transfer that changes an index"
	transfersPerClient  = 6
)

// indexesBalance reports whether the round's bank has an index on the balance, as every other one has.
func (r *round) indexesBalance() bool { return r.number/playCycle%2 == 0 }

func (r *round) openBank(b backend.Backend, cached bool) (*bank.Bank, error) {
	return bank.Open(b, r.indexesBalance(), r.ownOptions(cached)...)
}

func (r *round) playTransfers() error {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	auditor, err := r.openBank(r.direct, false)
	if err == nil {
		err = auditor.Create(ctx)
	}
	if err != nil {
		return err
	}
	clients, banks, err := startClients(r, 4, func(c *client, b backend.Backend) (*bank.Bank, error) { return r.openBank(b, c.chance(0.5)) })
	if err != nil {
		return err
	}
	var receipts bank.Receipts
	err = r.whileSlotsMove([]string{r.prefix + bank.Accounts[0].Root()}, r.bankIndexes(), func() {
		r.underFaults(clients, func(c *client) {
			for range transfersPerClient {
				c.transfer(banks[c], &receipts)
			}
		})
	})
	if err != nil {
		return err
	}
	r.insist(wrongBooks, func(ctx context.Context) error {
		_, err := auditor.Audit(ctx, &receipts)
		return err
	})
	r.insist(wrongIndex, auditor.CheckIndexes)
	r.insist(leftKey, func(ctx context.Context) error { return r.empty(ctx, auditor.Close) })
	return nil
}

func (r *round) bankIndexes() []string {
	if !r.indexesBalance() {
		return nil
	}
	return []string{r.prefix + bank.Accounts[0].Collection + "::index:tenant,balance"}
}

// transfer pays a random amount between two of the accounts. It repeats the Commit while its outcome is unknown, and
// does not try again after a conflict.
func (c *client) transfer(b *bank.Bank, receipts *bank.Receipts) {
	order := c.random.Perm(len(bank.Accounts))
	t := bank.Transfer{Token: c.newToken(), From: bank.Accounts[order[0]], To: bank.Accounts[order[1]], Amount: 1 + c.random.Int64N(60)}
	var changes []automap.Change
	r := c.askAs("bank: the fetches of a transfer", func(ctx context.Context) (err error) {
		changes, err = b.Prepare(ctx, t)
		return err
	})
	if r.outcome == ok {
		c.call = transferCall
		if c.indexesBalance() {
			c.call = indexedTransferCall
		}
		// The pause lets rivals in, on memory too.
		time.Sleep(c.between(0, time.Millisecond))
		// Only the write itself names the journal, and not the claims before it.
		c.ambushText(c.prefix + t.From.Root() + ":journal")
		r, _ = c.askUntilKnown(func(ctx context.Context) error { return automap.Commit(ctx, changes...) })
	}
	switch r.outcome {
	case ok:
		receipts.Add(t, bank.Acknowledged)
	case unknown:
		receipts.Add(t, bank.Unknown)
	case conflict, failed, wrong:
		receipts.Add(t, bank.Refused)
	default:
		c.report(wrongError, "%s %s of %+v: %s", r.client, r.call, t, r.outcome)
	}
}
