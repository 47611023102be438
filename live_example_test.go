package automap_test

import (
	"errors"
	"fmt"
	"math"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
)

type Auction struct {
	automap.Root
	ID    string                 `json:"id"`
	State string                 `json:"state"`
	Seats automap.Counter        `json:"seats"`
	Bids  automap.Stream[string] `json:"bids" automap:"max=2"`
}

func ExampleStream() {
	auction := &Auction{ID: "clock"}
	check(must(automap.NewRepository[Auction](memory.New())).Save(ctx, auction))

	first := must(auction.Bids.Append(ctx, "ann: 10"))
	second := must(auction.Bids.Append(ctx, "bob: 12"))
	must(auction.Bids.Append(ctx, "ann: 15", "bob: 20"))
	for _, bid := range must(auction.Bids.After(ctx, second, 10)) {
		fmt.Println(bid.Value)
	}
	_, err := auction.Bids.After(ctx, first, 10)
	fmt.Println(errors.Is(err, automap.ErrTrimmed))
	// Output:
	// ann: 15
	// bob: 20
	// true
}

func ExampleStream_Follow() {
	auction := &Auction{ID: "clock"}
	auction.Bids.Add("ann: 10")
	auctions := must(automap.NewRepository[Auction](memory.New(), automap.WithNotifications()))
	check(auctions.Save(ctx, auction))

	for bid, err := range auction.Bids.Follow(ctx, "") {
		switch {
		case err != nil:
			fmt.Println(err)
		case bid.Value == "ann: 10":
			fmt.Println(bid.Value)
			must(auction.Bids.Append(ctx, "bob: 12"))
		default:
			fmt.Println(bid.Value)
			check(auctions.Delete(ctx, "clock"))
		}
	}
	// Output:
	// ann: 10
	// bob: 12
	// automap: Stream.Follow "auction:clock:bids" Auction.Bids: not found
}

func ExampleRepository_Watch() {
	auctions := must(automap.NewRepository[Auction](memory.New(), automap.WithNotifications()))

	for auction, err := range auctions.Watch(ctx, "clock") {
		check(err)
		if auction == nil {
			fmt.Println("not there yet")
			check(auctions.Save(ctx, &Auction{ID: "clock", State: "open"}))
			continue
		}
		fmt.Println(auction.State)
		break
	}
	// Output:
	// not there yet
	// open
}

func ExampleTransact() {
	auctions := must(automap.NewRepository[Auction](memory.New()))
	check(auctions.Save(ctx, &Auction{ID: "clock", Seats: automap.CounterOf(1)}))

	for _, bidder := range []string{"ann", "bob"} {
		err := automap.Transact(ctx, func() ([]automap.Change, error) {
			auction, err := auctions.Fetch(ctx, "clock")
			if err != nil {
				return nil, err
			}
			auction.State = bidder + " leads"
			return []automap.Change{
				auctions.Saving(auction), auction.Seats.IncrementingWithin(-1, 0, math.MaxInt64), auction.Bids.Appending(bidder + " joins"),
			}, nil
		})
		fmt.Println(errors.Is(err, automap.ErrOutOfRange), must(auctions.Fetch(ctx, "clock")).State)
	}
	// Output:
	// false ann leads
	// true ann leads
}
