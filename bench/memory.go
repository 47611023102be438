package main

import (
	"context"
	"errors"
	"fmt"
)

// memorySection reports what MEMORY USAGE gives for all the keys of one object, when it is new and after some writes.
func memorySection[C any](s subject[C]) section {
	const writes = 20
	return section{"memory/" + s.name, func(ctx context.Context, r *rig) error {
		list, err := entrants(ctx, r, s, ours, oneKey)
		if err = errors.Join(err, r.flush(ctx)); err != nil {
			return err
		}
		var rows [][]string
		for owner, e := range list {
			id := objectID(owner, 0)
			fresh, written, err := s.footprints(ctx, r.server, e, id, writes)
			if err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
			rows = append(rows, []string{e.name, size(float64(fresh)), size(float64(written))})
		}
		r.report.table([]string{"contender", "new", fmt.Sprintf("after %d writes", writes)}, rows)
		return nil
	}}
}

// footprints creates an object, and returns its bytes before and after that many cycles.
func (s subject[C]) footprints(ctx context.Context, srv *server, e entrant[C], id string, cycles int) (before, after int64, err error) {
	if err := e.Create(ctx, id, s.sample()); err != nil {
		return 0, 0, err
	}
	if before, err = srv.memory(ctx, rootKey(id)); err != nil {
		return 0, 0, err
	}
	for range cycles {
		if err := e.Cycle(ctx, id, s.edit); err != nil {
			return 0, 0, err
		}
	}
	after, err = srv.memory(ctx, rootKey(id))
	return before, after, errors.Join(err, s.checkStored(ctx, e.witness, id, s.edited(cycles)))
}
