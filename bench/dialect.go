package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/automap/automap"
)

// The three types of item store the same members, but for the one that names a variant.
type (
	plainNote struct {
		ID     string `json:"id"`
		Author string `json:"author"`
		Text   string `json:"text"`
	}
	renamedNote struct {
		ID     string `json:"id"`
		Author string `json:"-" automap:"name=author"`
		Text   string `json:"text"`
	}
	anyNote interface{ isNote() }
)

func (plainNote) isNote() {}

type notebook[N any] struct {
	automap.Root
	ID    string          `json:"id"`
	Notes automap.List[N] `json:"notes"`
}

// dialect measures what a name= tag and WithVariants add to the fetch of 100 items of 300 bytes.
func dialect(ctx context.Context, r *rig) error {
	note := func(i int) plainNote { return plainNote{strconv.Itoa(i), letter.From, letter.Text[:255]} }
	flushed := r.flush(ctx)
	plain, plainErr := noteFetcher(ctx, r, "json tags", note)
	renamed, renamedErr := noteFetcher(ctx, r, "name=", func(i int) renamedNote { return renamedNote(note(i)) })
	variant, variantErr := noteFetcher(ctx, r, "variants", func(i int) anyNote { return note(i) })
	if err := errors.Join(flushed, plainErr, renamedErr, variantErr); err != nil {
		return err
	}
	plain.reference = true
	return r.compare(ctx, []contender{plain, renamed, variant})
}

func noteFetcher[N comparable](ctx context.Context, r *rig, name string, note func(int) N) (contender, error) {
	repo, err := automap.NewRepository[notebook[N]](r.client.backend(), automap.WithVariants("type", map[string]anyNote{"note": plainNote{}}))
	if err != nil {
		return contender{}, err
	}
	saved := &notebook[N]{ID: name}
	for i := range targetFlats {
		saved.Notes = append(saved.Notes, note(i))
	}
	var fetched *notebook[N]
	return contender{
		name:  name,
		do:    func(int) (err error) { fetched, err = repo.Fetch(ctx, name); return err },
		check: func() error { return same("the notes", saved.Notes, fetched.Notes) },
	}, repo.Save(ctx, saved)
}
