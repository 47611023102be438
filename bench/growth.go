package main

import (
	"context"
	"errors"
)

// growthSections compare a building with one ten times its size. Growth counts as linear if a flat of the larger
// costs at most 1.3 times as much.
func growthSections() []section {
	type job func(graph[smallFlat], context.Context, entrant[smallFlat], int) (contender, error)
	compare := func(name string, job job) section {
		return section{"growth/" + name, func(ctx context.Context, r *rig) error {
			list, err := entrants(ctx, r, smallFlats, ours)
			if err = errors.Join(err, r.flush(ctx)); err != nil {
				return err
			}
			sizes := [2]int{r.effort.manyFlats, 10 * r.effort.manyFlats}
			var contenders [2]contender
			for i, n := range sizes {
				if contenders[i], err = job(graph[smallFlat]{r, smallFlats, smallFlats.flats(n)}, ctx, list[0], i); err != nil {
					return err
				}
			}
			return r.compareSizes(ctx, sizes[0], sizes[1], contenders[0], contenders[1], 13)
		}}
	}
	return []section{
		compare("Fetch", graph[smallFlat].fetch), compare("Save-new", graph[smallFlat].create), compare("Save-edit", saveEdit),
	}
}

func saveEdit(g graph[smallFlat], ctx context.Context, e entrant[smallFlat], owner int) (contender, error) {
	m, err := newAutomapper[smallFlat](g.client.backend())
	if err != nil {
		return contender{}, err
	}
	b := &building[smallFlat]{ID: buildingID(owner, 0), Flats: g.flats}
	return contender{
		do:    func(int) error { g.kind.editOne(b.Flats); return m.repo.Save(ctx, b) },
		check: func() error { return checkFlats(ctx, e.witness, b.ID, g.flats) },
	}, m.repo.Save(ctx, b)
}
