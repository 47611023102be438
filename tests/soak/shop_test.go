package soak_test

import (
	"context"
	"errors"
	"sync"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// This file has the rounds in which buyers check out, and customers pay each other, in one shop.

const (
	shopID    = "acme"
	productID = shopID + "/lamp"

	openingStock  = 4
	openingCredit = 50
)

var (
	// A checkout may change a cart, and a payment changes two wallets.
	cartIDs   = []string{shopID + "/c1", shopID + "/c2"}
	walletIDs = []string{shopID + "/w1", shopID + "/w2", shopID + "/w3"}
)

type shopfront struct {
	automap.Root
	ID       string                  `json:"id"`
	Outbox   automap.Stream[sale]    `json:"outbox"`
	Payments automap.Stream[payment] `json:"payments"`
}

type product struct {
	automap.Root
	ID    string          `json:"id"`
	Stock automap.Counter `json:"stock"`
}

type order struct {
	automap.Root
	ID string `json:"id"`
}

type cart struct {
	automap.Root
	ID string `json:"id"`
	// Bought has the token of each checkout.
	Bought []string `json:"bought"`
}

type wallet struct {
	automap.Root
	ID     string `json:"id"`
	Credit int64  `json:"credit"`
}

// shop is a round of checkouts and payments.
type shop struct {
	*round

	mu sync.Mutex
	// sales and payments have the outcome of each, by its token. It is unknown while the call runs.
	sales, payments map[string]outcome
}

// till is a client's access to the shop.
type till struct {
	*client
	shop    *shop
	courier *courier

	shops    *automap.Repository[shopfront]
	products *automap.Repository[product]
	orders   *automap.Repository[order]
	carts    *automap.Repository[cart]
	wallets  *automap.Repository[wallet]

	stock  *automap.Counter
	outbox *automap.Stream[sale]
	ledger *automap.Stream[payment]
	// seen is how many entries the outbox had when the client last looked.
	seen int
}

func (s *shop) open(c *client, b backend.Backend) (*till, error) {
	t, cached := &till{client: c, shop: s, courier: &courier{Backend: b}}, c.chance(0.5)
	options := func(name string) []automap.RepoOption {
		return append(s.ownOptions(cached), automap.WithHashTagsBefore("/"), automap.WithName(name))
	}
	var err error
	t.shops = repository[shopfront](t.courier, &err, options("shop"))
	t.products = repository[product](t.courier, &err, options("product"))
	t.orders = repository[order](t.courier, &err, options("order"))
	t.carts = repository[cart](t.courier, &err, options("cart"))
	t.wallets = repository[wallet](t.courier, &err, options("wallet"))
	if err != nil {
		return nil, err
	}
	t.stock = open[automap.Counter](t.products, &err, productID, "stock")
	t.outbox = open[automap.Stream[sale]](t.shops, &err, shopID, "outbox")
	t.ledger = open[automap.Stream[payment]](t.shops, &err, shopID, "payments")
	return t, err
}

// repository is automap.NewRepository, which adds its error to errs.
func repository[T any](b backend.Backend, errs *error, options []automap.RepoOption) *automap.Repository[T] {
	repo, err := automap.NewRepository[T](b, options...)
	*errs = errors.Join(*errs, err)
	return repo
}

// keyOf returns the root key of one of the shop's objects.
func (s *shop) keyOf(collection, id string) string {
	return s.prefix + collection + ":{" + shopID + "}" + id[len(shopID):]
}

func (r *round) playShop() error {
	const buyers, payers, callsEach = 4, 3, 6
	s := &shop{round: r, sales: map[string]outcome{}, payments: map[string]outcome{}}
	auditor, err := s.open(r.newClient(buyers+payers, "auditor", conditions{}), r.direct)
	if err == nil {
		err = auditor.create()
	}
	if err != nil {
		return err
	}
	clients, tills, err := startClients(r, buyers+payers, s.open)
	if err != nil {
		return err
	}
	work := map[*client]func(){}
	for i, c := range clients {
		work[c] = tills[c].checkOut
		if i >= buyers {
			work[c] = tills[c].pay
		}
	}
	err = r.whileSlotsMove([]string{s.keyOf("shop", shopID)}, nil, func() {
		r.underFaults(clients, func(c *client) {
			for range callsEach {
				work[c]()
			}
		})
	})
	if err != nil {
		return err
	}
	auditor.checkSales()
	auditor.checkPayments()
	r.insist(strayKey, r.checkKeys)
	return nil
}

func (t *till) create() error {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	// Keys that live changes create must get these deadlines.
	changes := []automap.Change{
		t.shops.Saving(&shopfront{ID: shopID}, automap.TTL(longLife)),
		t.products.Saving(&product{ID: productID, Stock: automap.CounterOf(openingStock)}, automap.TTL(longLife/2)),
	}
	for _, id := range cartIDs {
		changes = append(changes, t.carts.Saving(&cart{ID: id}))
	}
	for _, id := range walletIDs {
		changes = append(changes, t.wallets.Saving(&wallet{ID: id, Credit: openingCredit}))
	}
	return automap.Commit(ctx, changes...)
}

// note records the outcome of a call in s.sales or s.payments.
func (s *shop) note(outcomes map[string]outcome, token string, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcomes[token] = o
}
