package checkout_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type size struct {
	ID    string          `json:"id"`
	Stock automap.Counter `json:"stock"`
}

type product struct {
	automap.Root
	ID      string                     `json:"id"`
	Price   int                        `json:"price"`
	Stock   automap.Counter            `json:"stock"`
	Events  automap.Stream[string]     `json:"events"`
	Notes   automap.AppendList[string] `json:"notes"`
	Image   automap.Value[string]      `json:"image"`
	Tags    automap.Set[string]        `json:"tags"`
	Prices  automap.Map[int]           `json:"prices"`
	Bids    automap.SortedSet[string]  `json:"bids"`
	Sizes   automap.List[*size]        `json:"sizes"`
	Retired automap.LazyList[*size]    `json:"retired"`
}

type order struct {
	automap.Root
	ID   string `json:"id"`
	Note string `json:"note"`
}

// shop has the product "s/lamp". All ids start with "s/", so any of its objects can be committed together.
type shop struct {
	t        *testing.T
	calls    *testbed.Counting
	products *automap.Repository[product]
	orders   *automap.Repository[order]
	lamp     *product
}

func newShop(t *testing.T, b backend.Backend, stock int64, options ...automap.RepoOption) *shop {
	s := &shop{t: t, calls: testbed.Count(b)}
	s.products = must.Open[product](t, s.calls, append(options, automap.WithHashTagsBefore("/"))...)
	s.orders = must.Open[order](t, s.calls, automap.WithHashTagsBefore("/"))
	s.lamp = &product{ID: "s/lamp", Stock: automap.CounterOf(stock), Sizes: automap.List[*size]{{ID: "xl"}}, Retired: automap.LazyListOf(&size{ID: "xs"})}
	must.Save(t, s.products, s.lamp)
	s.lamp = must.Fetch(t, s.products, "s/lamp")
	return s
}

// checkout returns the changes that sell one lamp.
func (s *shop) checkout(o *order) []automap.Change {
	return []automap.Change{s.lamp.Stock.IncrementingWithin(-1, 0, math.MaxInt64), s.orders.Saving(o), s.lamp.Events.Appending(o.ID)}
}

func (s *shop) stock() int64 { return must.Get(s.lamp.Stock.Get(s.t.Context()))(s.t) }

func (s *shop) events() (all []string) {
	for _, e := range must.Get(s.lamp.Events.After(s.t.Context(), "", 1000))(s.t) {
		all = append(all, e.Value)
	}
	return all
}

var errLost = errors.New("the connection broke")

// loseReply drops the reply to the next write. With unreachable, the reads that follow fail too, by ending the context
// that it returns.
func (s *shop) loseReply(unreachable bool) context.Context {
	ctx, cancel := context.WithCancel(s.t.Context())
	s.t.Cleanup(cancel)
	s.calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
		s.calls.SetHooks(testbed.Hooks{})
		if unreachable {
			cancel()
		}
		return errLost
	}})
	return ctx
}

// holdRequest keeps the next write from arriving, and returns a function that delivers it.
func (s *shop) holdRequest() (deliver func() backend.WriteResult) {
	var held backend.WritePlan
	s.calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
		s.calls.SetHooks(testbed.Hooks{})
		held = plan
		return errLost
	}})
	return func() backend.WriteResult { return must.Get(s.calls.Write(s.t.Context(), held))(s.t) }
}
