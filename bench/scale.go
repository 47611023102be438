package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/automap/automap"
)

// estate has lists that are too long to load.
type estate struct {
	automap.Root
	ID    string                        `json:"id"`
	Flats automap.LazyList[*smallFlat]  `json:"flats"`
	Log   automap.AppendList[smallFlat] `json:"log"`
}

// stock is a stored estate with n flats and n entries in its log.
type stock struct {
	*rig
	repo   *automap.Repository[estate]
	estate *estate
	n      int
}

func (s stock) key(field string) string { return "estate:" + s.estate.ID + ":" + field }

// fillBatch keeps a write well within its limit of values.
const fillBatch = 50_000

func openStocks(ctx context.Context, r *rig) ([]stock, error) {
	repo, err := automap.NewRepository[estate](r.client.backend())
	if err != nil {
		return nil, err
	}
	sizes := map[string]int{"small": 100, "large": r.effort.manyStored}
	err = r.load(ctx, "estates", func() error {
		return errors.Join(fillEstate(ctx, repo, "small", sizes["small"]), fillEstate(ctx, repo, "large", sizes["large"]))
	})
	if err != nil {
		return nil, err
	}
	var stocks []stock
	for _, id := range []string{"small", "large"} {
		e, err := repo.Fetch(ctx, id)
		if err != nil {
			return nil, err
		}
		s := stock{r, repo, e, sizes[id]}
		if err := s.restore(ctx); err != nil {
			return nil, err
		}
		stocks = append(stocks, s)
	}
	return stocks, nil
}

func fillEstate(ctx context.Context, repo *automap.Repository[estate], id string, n int) error {
	for start := 0; start < n; start += fillBatch {
		_, err := repo.Upsert(ctx, id, func(e *estate) error {
			for i := start; i < min(start+fillBatch, n); i++ {
				e.Flats.Add(smallFlats.numbered(i))
				e.Log.Add(*smallFlats.numbered(i))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// restore takes away the flats and entries that were added after the first n.
func (s stock) restore(ctx context.Context) error {
	count, err := s.admin.HLen(ctx, s.key("flats")).Result()
	if err != nil {
		return err
	}
	pipe := s.admin.Pipeline()
	pipe.LTrim(ctx, s.key("log"), 0, int64(s.n)-1)
	for i := s.n; i < int(count); i++ {
		pipe.HDel(ctx, s.key("flats"), flatID(i))
	}
	_, err = pipe.Exec(ctx)
	return err
}

func scaleSections() []section {
	compare := func(name string, job func(stock, context.Context) contender) section {
		return section{"scale/" + name, func(ctx context.Context, r *rig) error {
			stocks, err := openStocks(ctx, r)
			if err != nil {
				return err
			}
			return r.compareSizes(ctx, stocks[0].n, stocks[1].n, job(stocks[0], ctx), job(stocks[1], ctx), 1.3)
		}}
	}
	return []section{
		compare("Append", stock.appendEntry), compare("Save-added-entry", stock.saveEntry),
		compare("Save-added-item", stock.saveItem), compare("FetchItem", stock.fetchItem),
		compare("UpdateItem", stock.updateItem), compare("LazyList.Get", stock.getItem), {"scale/iterate", iterate},
	}
}

// compareSizes compares one job among few and among many stored things.
func (r *rig) compareSizes(ctx context.Context, few, many int, small, large contender, limit float64) error {
	small.name, large.name, small.reference = "at "+strconv.Itoa(few), "at "+strconv.Itoa(many), true
	return r.compare(ctx, []contender{large, small}, goal{large.name, small.name, limit})
}

var logEntry = smallFlat{ID: "added", Bedrooms: 2}

func (s stock) logger(ctx context.Context, do func(int) error) contender {
	return contender{
		prepare: func(int) error { return s.restore(ctx) },
		do:      do,
		check:   func() error { return checkList(ctx, s.server, s.key("log"), s.n+checkedOps, logEntry) },
	}
}

func (s stock) appendEntry(ctx context.Context) contender {
	return s.logger(ctx, func(int) error { _, err := s.estate.Log.Append(ctx, logEntry); return err })
}

func (s stock) saveEntry(ctx context.Context) contender {
	return s.logger(ctx, func(int) error { s.estate.Log.Add(logEntry); return s.repo.Save(ctx, s.estate) })
}

func (s stock) saveItem(ctx context.Context) contender {
	return contender{
		prepare: func(int) error { return s.restore(ctx) },
		do: func(i int) error {
			s.estate.Flats.Add(smallFlats.numbered(s.n + i))
			return s.repo.Save(ctx, s.estate)
		},
		check: func() error {
			n, err := s.estate.Flats.Len(ctx)
			return errors.Join(err, same("the number of flats", s.n+checkedOps, n))
		},
	}
}

// picker runs an operation on flats that it picks at random, and checks the last one against what is stored.
func (s stock) picker(ctx context.Context, do func(id string) (*smallFlat, error)) contender {
	var (
		id  string
		got *smallFlat
	)
	return contender{
		do: func(int) (err error) {
			id = flatID(rand.IntN(s.n))
			got, err = do(id)
			return err
		},
		check: func() error {
			stored, err := s.admin.HGet(ctx, s.key("flats"), id).Result()
			if err != nil {
				return err
			}
			item, err := decode[envelope[smallFlat]](stored)
			return errors.Join(err, same(fmt.Sprint("flat ", id), item.JSON, got))
		},
	}
}

func (s stock) path(id string) automap.Path { return automap.Path{s.estate.ID, "flats", id} }

func (s stock) fetchItem(ctx context.Context) contender {
	return s.picker(ctx, func(id string) (*smallFlat, error) { return automap.FetchItem[smallFlat](ctx, s.repo, s.path(id)) })
}

func (s stock) updateItem(ctx context.Context) contender {
	return s.picker(ctx, func(id string) (*smallFlat, error) {
		return automap.UpdateItem(ctx, s.repo, s.path(id), func(f *smallFlat) error { smallFlats.edit(f); return nil })
	})
}

func (s stock) getItem(ctx context.Context) contender {
	return s.picker(ctx, func(id string) (*smallFlat, error) { return s.estate.Flats.Get(ctx, id) })
}

// iterate reports how far the live heap grows during a walk through the long log.
func iterate(ctx context.Context, r *rig) error {
	stocks, err := openStocks(ctx, r)
	if err != nil {
		return err
	}
	const samples = 20
	s := stocks[1]
	seen, base, grown := 0, liveHeap(), 0.0
	for entry, err := range s.estate.Log.All(ctx) {
		if err != nil {
			return err
		}
		if entry.ID != flatID(seen) {
			return fmt.Errorf("entry %d has the id %q", seen, entry.ID)
		}
		seen++
		if seen%(s.n/samples) == 1 {
			grown = max(grown, liveHeap()-base)
		}
	}
	r.report.target(fmt.Sprintf("MiB held while iterating %d entries", s.n), grown/mib, 32)
	return same("the number of entries", s.n, seen)
}
