package main

import (
	"context"
	"errors"
	"fmt"
)

// race compares mappers on one subject.
type race[C any] struct {
	*rig
	subject[C]
	// content is a sample that nobody edits.
	content C
}

func newRace[C any](r *rig, s subject[C]) race[C] { return race[C]{r, s, s.sample()} }

// enterFunc makes a contender of an entrant. The ids of its objects have the number owner, which no other entrant has.
type enterFunc[C any] func(r race[C], ctx context.Context, e entrant[C], owner int) (contender, error)

// operation is something that all mappers do.
type operation[C any] struct {
	name     string
	entrants []string
	enter    enterFunc[C]
	goals    []goal
}

// lineUp empties the server, and sets up the operation for each of its entrants. Each one's owner number is its index.
func (r race[C]) lineUp(ctx context.Context, op operation[C]) ([]contender, error) {
	if err := r.flush(ctx); err != nil {
		return nil, err
	}
	list, err := entrants(ctx, r.rig, r.subject, op.entrants...)
	if err != nil {
		return nil, err
	}
	contenders := make([]contender, len(list))
	for i, e := range list {
		if contenders[i], err = op.enter(r, ctx, e, i); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		contenders[i].name, contenders[i].reference = e.name, e.reference
	}
	return contenders, nil
}

func (r race[C]) fetch(ctx context.Context, e entrant[C], owner int) (contender, error) {
	id := objectID(owner, 0)
	var got C
	return contender{
		do:    func(int) (err error) { got, err = e.Fetch(ctx, id); return err },
		check: func() error { return errors.Join(r.sameContent("the fetched "+r.holds, r.content, got), checkHits(e)) },
	}, e.Create(ctx, id, r.content)
}

func (r race[C]) cycle(ctx context.Context, e entrant[C], owner int) (contender, error) {
	id := objectID(owner, 0)
	return contender{
		do: func(int) error { return e.Cycle(ctx, id, r.edit) },
		check: func() error {
			return errors.Join(r.checkStored(ctx, e.witness, id, r.edited(checkedOps)), checkHits(e))
		},
	}, e.Create(ctx, id, r.content)
}

func (r race[C]) create(ctx context.Context, e entrant[C], owner int) (contender, error) {
	var ids []string
	return contender{
		owns: rootKey(objectID(owner, 0)),
		prepare: func(n int) error {
			for i := len(ids); i < n; i++ {
				ids = append(ids, objectID(owner, i))
			}
			return r.flush(ctx)
		},
		do:    func(i int) error { return e.Create(ctx, ids[i], r.content) },
		check: func() error { return r.checkStored(ctx, e.witness, ids[checkedOps-1], r.content) },
	}, nil
}
