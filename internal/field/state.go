package field

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// Content is the data of a lazy field, in memory.
type Content struct {
	// Items is a []T, or not valid for none. A Counter or a Value has at most one.
	Items reflect.Value
	// Keys goes with Items in a Map, and Scores in a SortedSet.
	Keys   []string
	Scores []float64
}

// Len returns the number of items.
func (c Content) Len() int {
	if !c.Items.IsValid() {
		return 0
	}
	return c.Items.Len()
}

// Action is what an Edit does.
type Action uint8

// The actions.
const (
	// Add appends items. In a LazyList, one with the id of another takes its position.
	Add Action = iota
	// Remove takes items out of a LazyList.
	Remove
	// Assign replaces all that is stored.
	Assign
	// Merge appends to an AppendList those entries that it does not hold yet.
	Merge
)

// Edit is a change that waits for a Save. It links to the one before it, and never changes.
type Edit struct {
	Action Action
	Content
	IDs  []string
	prev *Edit
}

// State is what a lazy field holds in memory. A handle replaces its State and never changes one, so a copy of a
// struct keeps its own edits.
type State struct {
	// Loaded says that the view is the whole field.
	Loaded bool
	// Base is a LazyList as it was stored at Rev, if it was loaded.
	Base *snapshot.List
	Rev  string
	// Observed is the stored data that the view came from, or nil.
	Observed *Observation

	// view has the edits up to folded applied. Callers get its slice, and may change the items in place.
	view         Content
	folded, last *Edit
}

// Push records an edit.
func (h *Handle) Push(e Edit) {
	if e.Action == Merge && h.State != nil && !h.State.Loaded {
		// The JSON of a list that is not loaded did not show the entries that wait, so it cannot be meant to drop them.
		defer h.Push(Edit{Action: Add, Content: h.View(nil)})
	}
	s := h.copyState()
	e.prev, s.last = s.last, &e
	if e.Action == Assign || e.Action == Merge {
		s.Loaded, s.view, s.folded = true, e.Content, &e
	}
	h.State = s
}

func (h *Handle) copyState() *State {
	if h.State == nil {
		return &State{}
	}
	s := *h.State
	return &s
}

// Edits returns the edits that are not saved, oldest first.
func (s *State) Edits() []*Edit {
	if s == nil {
		return nil
	}
	return s.since(nil)
}

func (s *State) since(stop *Edit) []*Edit {
	var edits []*Edit
	for e := s.last; e != nil && e != stop; e = e.prev {
		edits = append(edits, e)
	}
	slices.Reverse(edits)
	return edits
}

// Fill puts what was read from the store beneath the handle's edits. An assignment still hides it.
func (h *Handle) Fill(stored Content, observed *Observation, rev string) {
	s := h.copyState()
	s.Base, s.Rev = observed.List, rev
	if !slices.ContainsFunc(s.Edits(), func(e *Edit) bool { return e.Action == Assign || e.Action == Merge }) {
		s.Loaded, s.Observed, s.view, s.folded = true, observed, stored, nil
		h.Binding.Observations.Load(observed)
	}
	h.State = s
}

// Saved gives the handle its state after a write that was drafted from the state planned. Edits made since are kept.
func (h *Handle) Saved(planned, after *State) {
	current := h.State
	if current == nil && planned != nil {
		return
	}
	h.State = after
	if current == planned {
		return
	}
	var stop *Edit
	if planned != nil {
		stop = planned.last
	}
	for _, e := range current.since(stop) {
		h.Push(*e)
	}
}

// Loaded returns the state of a field that is all in memory and has no edits.
func Loaded(content Content, base *snapshot.List, rev string) *State {
	return &State{Loaded: true, Base: base, Rev: rev, view: content}
}

// Show returns the content of an AppendList or a live field for the user, and notes that the user has seen it.
func (h *Handle) Show() Content {
	if h.State != nil && h.State.Observed != nil {
		h.State.Observed.seen.Store(true)
	}
	return h.View(nil)
}

// View returns the field's content with its edits applied. id is nil where items are known by their position.
func (h *Handle) View(id *model.ID) Content {
	if h.State == nil {
		return Content{}
	}
	if h.State.folded != h.State.last {
		s := h.copyState()
		s.view, s.folded = Content{Items: fold(s.view, s.since(s.folded), id)}, s.last
		h.State = s
	}
	return h.State.view
}

// fold applies Add and Remove edits to a copy of a list.
func fold(view Content, edits []*Edit, id *model.ID) reflect.Value {
	// A removed item leaves a hole, so that positions hold.
	var items []reflect.Value
	var listType reflect.Type
	position := map[string]int{}
	add := func(c Content, replace bool) {
		for i := range c.Len() {
			item := c.Items.Index(i)
			listType = c.Items.Type()
			if doc := reflect.Indirect(item); id != nil && doc.IsValid() {
				// Save refuses an id that cannot be read, or is empty.
				text, _ := id.Stored(doc)
				if at, ok := position[text]; ok && replace && text != "" {
					items[at] = item
					continue
				}
				position[text] = len(items)
			}
			items = append(items, item)
		}
	}
	isHole := func(v reflect.Value) bool { return !v.IsValid() }
	add(view, false)
	for _, e := range edits {
		add(e.Content, true)
		for _, text := range e.IDs {
			if at, ok := position[text]; ok {
				items[at] = reflect.Value{}
				delete(position, text)
			} else if at, err := strconv.Atoi(text); id == nil && err == nil && 0 <= at && at < len(items) {
				items[at] = reflect.Value{}
			}
		}
		if id == nil && e.Action == Remove {
			items = slices.DeleteFunc(items, isHole)
		}
	}
	if items = slices.DeleteFunc(items, isHole); len(items) == 0 {
		return reflect.Value{}
	}
	list := reflect.MakeSlice(listType, len(items), len(items))
	for i, item := range items {
		list.Index(i).Set(item)
	}
	return list
}
