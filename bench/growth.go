package main

import (
	"context"
	"errors"
)

// growthSections compare a building with one ten times its size. Growth counts as linear if a flat of the larger
// costs at most 1.3 times as much.
func growthSections() []section {
	compare := func(name string, enter enterFunc[[]*smallFlat]) section {
		return section{"growth/" + name, func(ctx context.Context, r *rig) error {
			sizes := [2]int{r.effort.manyFlats, 10 * r.effort.manyFlats}
			list, err := entrants(ctx, r, buildings(smallFlats, sizes[0]), ours)
			if err = errors.Join(err, r.flush(ctx)); err != nil {
				return err
			}
			var contenders [2]contender
			for i, n := range sizes {
				if contenders[i], err = enter(newRace(r, buildings(smallFlats, n)), ctx, list[0], i); err != nil {
					return err
				}
			}
			return r.compareSizes(ctx, sizes[0], sizes[1], contenders[0], contenders[1], 13)
		}}
	}
	type smallRace = race[[]*smallFlat]
	return []section{
		compare("Fetch", smallRace.fetch), compare("Save-new", smallRace.create), compare("Save-edit", smallRace.saveEdit),
	}
}

// saveEdit edits and saves one copy again and again, with no fetch between.
func (r race[C]) saveEdit(ctx context.Context, e entrant[C], owner int) (contender, error) {
	id := objectID(owner, 0)
	m, err := r.automapper(r.client.backend(), variant{})
	if err != nil {
		return contender{}, err
	}
	if err := m.Create(ctx, id, r.content); err != nil {
		return contender{}, err
	}
	save, err := m.Editor(ctx, id, r.edit)
	return contender{
		do:    func(int) error { return save() },
		check: func() error { return r.checkStored(ctx, e.witness, id, r.edited(checkedOps)) },
	}, err
}
