package graph

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// values plans an AppendList, a Stream or a live field, and returns its state for after the write.
func (p *planner) values(place model.Place, key string, h *field.Handle, empty bool) (*field.State, error) {
	view, state := h.View(nil), h.State
	edits := state.Edits()
	whole := empty || has(edits, field.Assign)
	merge := !whole && has(edits, field.Merge)
	added := 0
	for _, e := range slices.Backward(edits) {
		if e.Action != field.Add {
			break
		}
		added += e.Len()
	}
	content := view
	if !whole && !merge {
		content = field.Content{}
		if added > 0 {
			content.Items = view.Items.Slice(view.Len()-added, view.Len())
		}
	}
	args, err := document.EncodeContent(place.Field, content)
	if err == nil && merge {
		args, err = p.withoutStored(place, key, args, len(args)-added)
	}
	observed := p.Instance.Observations.For(key, h)
	if err == nil && whole && !empty && observed != nil && place.Item.HasMembers {
		args = keepUnknown(place.Field, args, observed, p.droppedAt(key))
	}
	// A loaded field with dropped members is overwritten by what it holds without them, and then by what is added.
	var purged []string
	if err == nil && !whole && !merge && state.Loaded && !p.Unguarded && !p.LiveKeys[key] {
		purged, err = withoutDropped(place.Field, observed, p.droppedAt(key))
		args, whole = append(purged, args...), purged != nil
	}
	for i := 0; err == nil && i < len(args); i++ {
		err = p.budget.Spend(1, len(args[i]))
	}
	if err != nil {
		return nil, err
	}
	for i := range content.Len() {
		p.bindRefs(place.Item, reflect.Indirect(content.Items.Index(i)))
	}
	add := place.Kind.AddNew(key, args)
	if whole && !empty {
		p.checkNotLive(key, "assigns the field")
		p.draft.Ops = append(p.draft.Ops, place.Kind.Assign(key, args)...)
	} else if len(args) > 0 {
		p.draft.Ops = document.AppendCap(append(p.draft.Ops, add), place.Field, p.Instance.RootKey, key)
	}
	if len(args) > 0 {
		put(&p.draft.Fills, place.Kind, true)
	}
	if whole && !empty && !p.stored.isInline(key) && (observed.Seen() || purged != nil) {
		p.draft.Overwritten = append(p.draft.Overwritten, observed)
	}
	switch {
	case whole && state.Loaded:
		observed = cmp.Or(observed, &field.Observation{Key: key, Field: place.Field}).With(h, layout.ReadBack(add))
	case observed != nil && len(args) > 0:
		observed = observed.With(h, append(slices.Clip(observed.Pieces), layout.ReadBack(add))...)
	}
	p.observe(key, observed)
	if !state.Loaded || merge {
		return nil, nil
	}
	after := field.Loaded(view, nil, "")
	after.Observed = observed
	return after, nil
}

// withoutStored drops, from the first n entries, one for each equal entry that the list holds.
func (p *planner) withoutStored(place model.Place, key string, entries []string, n int) ([]string, error) {
	if n == 0 {
		return entries, nil
	}
	reply, _ := p.stored.askAll(place.Kind.ReadAll(key))
	stored, err := document.DecodeContent(place.Field, reply)
	if err != nil {
		return nil, err
	}
	count := map[string]int{}
	for i := range stored.Len() {
		text, _ := document.EncodeValue(place.Field, stored.Items.Index(i))
		count[text]++
	}
	var fresh []string
	for _, entry := range entries[:n] {
		count[entry]--
		if count[entry] < 0 {
			fresh = append(fresh, entry)
		}
	}
	return append(fresh, entries[n:]...), nil
}
