// Package bank moves money between the accounts of one tenant, by Commit, and checks the books afterwards. The cluster
// tests and the soak share it.
package bank

import (
	"context"
	"errors"
	"slices"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// Tenant owns all the accounts, so it is their hash tag.
const Tenant = "acme"

// openingBalance is what each account starts with. An account may be overdrawn.
const openingBalance = 100

// Address says where an account is stored.
type Address struct{ Collection, ID string }

// Accounts lists the accounts. The first two share a collection, and the third is in another.
var Accounts = []Address{{"checking", Tenant + "/1"}, {"checking", Tenant + "/2"}, {"savings", Tenant + "/3"}}

// Root returns the account's root key, without a prefix.
func (a Address) Root() string { return a.Collection + ":{" + Tenant + "}" + a.ID[len(Tenant):] }

type account struct {
	automap.Root
	ID      string `json:"id"`
	Tenant  string `json:"tenant"`
	Balance int64  `json:"balance"`
	// Journal has a key of its own, and would grow twice by a write that was applied twice.
	Journal automap.AppendList[posting] `json:"journal"`
}

// posting is one account's half of a transfer.
type posting struct {
	Token  string `json:"token"`
	Amount int64  `json:"amount"`
}

// Transfer is a payment from one account to another.
type Transfer struct {
	// Token names the transfer. Of all requests, only the write that stores the transfer has it.
	Token    string
	From, To Address
	Amount   int64
}

// Bank is one program's access to the accounts. It is safe for concurrent use.
type Bank struct {
	repos   map[string]*automap.Repository[account]
	indexed bool
}

// Open returns a bank on b. If it is indexed, each transfer also changes an index on the tenant and the balance.
func Open(b backend.Backend, indexed bool, options ...automap.RepoOption) (*Bank, error) {
	options = append(slices.Clip(options), automap.WithHashTagsBefore("/"))
	if indexed {
		options = append(options, automap.WithIndex("tenant", "balance"))
	}
	bank := &Bank{repos: map[string]*automap.Repository[account]{}, indexed: indexed}
	for _, a := range Accounts {
		repo, err := automap.NewRepository[account](b, append(options, automap.WithName(a.Collection))...)
		if err != nil {
			return nil, err
		}
		bank.repos[a.Collection] = repo
	}
	return bank, nil
}

// Create stores all the accounts, in one Commit.
func (b *Bank) Create(ctx context.Context) error {
	var changes []automap.Change
	for _, a := range Accounts {
		changes = append(changes, b.repos[a.Collection].Saving(&account{ID: a.ID, Tenant: Tenant, Balance: openingBalance}))
	}
	return automap.Commit(ctx, changes...)
}

// Prepare fetches both accounts of a transfer, and returns the changes for its Commit.
func (b *Bank) Prepare(ctx context.Context, t Transfer) ([]automap.Change, error) {
	debit, debitErr := b.post(ctx, t.From, posting{t.Token, -t.Amount})
	credit, creditErr := b.post(ctx, t.To, posting{t.Token, t.Amount})
	return []automap.Change{debit, credit}, errors.Join(debitErr, creditErr)
}

func (b *Bank) post(ctx context.Context, to Address, p posting) (automap.Change, error) {
	repo := b.repos[to.Collection]
	a, err := repo.Fetch(ctx, to.ID)
	if err != nil {
		return automap.Change{}, err
	}
	a.Balance += p.Amount
	a.Journal.Add(p)
	return repo.Saving(a), nil
}

// Close deletes the accounts, and has the indexes drop their dead entries.
func (b *Bank) Close(ctx context.Context) (err error) {
	for _, a := range Accounts {
		err = errors.Join(err, b.repos[a.Collection].Delete(ctx, a.ID))
	}
	for _, repo := range b.repos {
		err = errors.Join(err, repo.Reindex(ctx))
	}
	return err
}
