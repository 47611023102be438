package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

type ticket struct {
	automap.Root
	ID      string    `json:"id"`
	Tenant  string    `json:"tenant"`
	Status  string    `json:"status"`
	Created time.Time `json:"created" automap:"created"`
}

const (
	ticketsPerTenant = 100
	pageLength       = 20
	ticketIndex      = "tenant,status,created"
)

func ticketID(i int) string { return fmt.Sprintf("ticket-%07d", i) }
func tenantOf(i int) string { return fmt.Sprintf("tenant-%05d", i/ticketsPerTenant) }

func newTicket(i int) *ticket { return &ticket{ID: ticketID(i), Tenant: tenantOf(i), Status: "open"} }

func tenantSections() []section {
	return []section{{"tenant/page", tenantPage}, {"tenant/index-node", indexNode}}
}

func tickets(b backend.Backend, options ...automap.RepoOption) (*automap.Repository[ticket], error) {
	return automap.NewRepository[ticket](b, append(options, automap.WithIndex(strings.Split(ticketIndex, ",")...))...)
}

// firstPage finds the newest tickets of a tenant that have a status. It fails unless they fill a page.
func firstPage(ctx context.Context, repo *automap.Repository[ticket], tenant, status string) error {
	page, _, err := repo.Find(ctx, automap.Query{
		Where: map[string]any{"tenant": tenant, "status": status}, Field: "created", Desc: true, Limit: pageLength,
	})
	if err := errors.Join(err, same("the length of the page", pageLength, len(page))); err != nil {
		return err
	}
	return same("the tenant", tenant, page[pageLength-1].Tenant)
}

// tenantPage compares a page of a random tenant in a small collection and in a large one.
func tenantPage(ctx context.Context, r *rig) error {
	names, sizes := [2]string{"small", "large"}, [2]int{1000, r.effort.manyStored}
	var repos [2]*automap.Repository[ticket]
	var contenders [2]contender
	for i, name := range names {
		var err error
		if repos[i], err = tickets(r.client.backend(), automap.WithName(name)); err != nil {
			return err
		}
		contenders[i] = contender{
			do: func(int) error { return firstPage(ctx, repos[i], tenantOf(rand.IntN(sizes[i])), "open") },
			check: func() error {
				stored, err := r.admin.ZCard(ctx, name+"::index:"+ticketIndex).Result()
				return errors.Join(err, same("the number of entries", sizes[i], int(stored)))
			},
		}
	}
	err := r.load(ctx, "tickets", func() (err error) {
		for i, name := range names {
			err = errors.Join(err, repos[i].Save(ctx, newTicket(0)),
				multiply(ctx, r, name, ticketIndex, sizes[i], func(i int) []string { return []string{ticketID(i), tenantOf(i)} }))
		}
		return err
	})
	if err != nil {
		return err
	}
	bytes, err := r.admin.MemoryUsage(ctx, "large::index:"+ticketIndex, 0).Result()
	if err != nil {
		return err
	}
	r.report.table([]string{"entries", "the index's memory", "for each entry"},
		[][]string{{fmt.Sprint(sizes[1]), size(float64(bytes)), size(float64(bytes) / float64(sizes[1]))}})
	return r.compareSizes(ctx, sizes[0], sizes[1], contenders[0], contenders[1], 1.3)
}

// indexNode measures what a call costs the node that has its index. However many shards there are, the calls of all
// tenants share that node's one thread.
func indexNode(ctx context.Context, r *rig) error {
	node, err := startServer()
	if err != nil {
		return err
	}
	defer node.stop()
	c, err := r.dial(node.Addr)
	if err != nil {
		return err
	}
	defer c.close()
	repo, err := tickets(&twoShards{objects: r.client.backend(), index: c.backend()}, automap.WithHashTags())
	if err := errors.Join(err, r.flush(ctx)); err != nil {
		return err
	}
	all := make([]*ticket, max(r.effort.manyStored/100, ticketsPerTenant))
	var rows [][]string
	for _, call := range []struct {
		name string
		do   func(i int) error
	}{
		{"a create", func(i int) error { all[i] = newTicket(i); return repo.Save(ctx, all[i]) }},
		{"a Save that changes an indexed value", func(i int) error { all[i].Status = "closed"; return repo.Save(ctx, all[i]) }},
		{"a page of 20", func(i int) error { return firstPage(ctx, repo, tenantOf(i), "closed") }},
	} {
		before, err := node.usage()
		for i := 0; err == nil && i < len(all); i++ {
			err = call.do(i)
		}
		after, failure := node.usage()
		if err := errors.Join(err, failure); err != nil {
			return fmt.Errorf("%s: %w", call.name, err)
		}
		each := float64(after.minus(before).cpu) / float64(len(all))
		rows = append(rows, []string{call.name, duration(each), fmt.Sprintf("%.0f", float64(time.Second)/max(each, 1))})
	}
	r.report.table([]string{"call", "CPU of the index's node", "calls a second that would fill it"}, rows)
	return nil
}

// twoShards is a cluster in which one server has the index, and another all else.
type twoShards struct{ objects, index backend.Backend }

func (b *twoShards) shardOf(op backend.Op) backend.Backend {
	if strings.Contains(op.Key, "::index:") {
		return b.index
	}
	return b.objects
}

func (b *twoShards) Info() backend.Info {
	info := b.objects.Info()
	info.Sharded = true
	return info
}

func (b *twoShards) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	var results []backend.ReadResult
	for len(plans) > 0 {
		shard, n := b.shardOf(plans[0].Ops[0]), 1
		for n < len(plans) && b.shardOf(plans[n].Ops[0]) == shard {
			n++
		}
		some, err := shard.Read(ctx, plans[:n]...)
		if err != nil {
			return nil, err
		}
		results, plans = append(results, some...), plans[n:]
	}
	return results, nil
}

func (b *twoShards) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	return b.shardOf(plan.Ops[0]).Write(ctx, plan)
}

func (b *twoShards) Scan(ctx context.Context, request backend.ScanRequest) iter.Seq2[string, error] {
	return b.objects.Scan(ctx, request)
}
