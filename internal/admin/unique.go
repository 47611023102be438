package admin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
)

// A value that is held twice is found in the roots, not in the index: one of its holders usually lacks the entry, and
// during a change of tags an object has entries that the registry's signature does not describe.

// uniqueValues returns the values of an object in an index that no other object may have. Each is a tuple with a part
// for each field, in a spelling of the command's own that is the same for equal values.
func (k *checker) uniqueValues(h *object.Head, ix Index) []string {
	if !ix.Unique {
		return nil
	}
	last := len(ix.Columns) - 1
	column, lastCells := ix.Columns[last], cellsAt(h.Root, ix.Paths[last])
	starts := []string{""}
	for i, c := range ix.Columns[:last] {
		var parts []string
		for _, value := range cellsAt(h.Root, ix.Paths[i]) {
			parts = append(parts, comparablePart(c, value))
		}
		starts = model.JoinEach(starts, parts)
	}
	zero, zeroIsGiven := k.Zeros[ix.Paths[last]]
	var parts []string
	for _, value := range lastCells {
		canonical, understood := classes[column.Class].canonical(value.text)
		switch part := comparablePart(column, value); {
		case !value.isValue(), understood && classes[column.Class].isZero(canonical):
		case zeroIsGiven && part == comparablePart(column, cell{text: zero}):
		case !understood && !zeroIsGiven:
			return recordedValues(h, ix, len(starts)*len(lastCells))
		default:
			parts = append(parts, part)
		}
	}
	return model.JoinEach(starts, parts)
}

// blankPart is the comparablePart of a blank cell.
const blankPart = "blank"

// comparablePart returns a text that two cells of a column share if they have the same value. It holds no separator of a tuple.
func comparablePart(c layout.Column, value cell) string {
	if value.blank {
		return blankPart
	}
	if canonical, understood := classes[c.Class].canonical(value.text); understood {
		return "value " + strconv.Quote(c.Normalize(canonical))
	}
	return "spelled " + strconv.Quote(value.text)
}

// recordedValues is uniqueValues for a last field with a spelling of its own, where only the entries tell which value is
// zero. With more entries than the root has values, some are of another signature, and none can be trusted.
func recordedValues(h *object.Head, ix Index, count int) []string {
	entries := entriesIn(h, ix.Name)
	if len(entries) > count {
		return nil
	}
	var values []string
	for _, e := range entries {
		if !endsInZero(ix, e) {
			values = append(values, "entry "+strconv.Quote(e.Value))
		}
	}
	return values
}

// endsInZero reports whether the last field of an entry is nil, empty, or the zero value of its class.
func endsInZero(ix Index, e layout.Entry) bool {
	column := ix.Columns[len(ix.Columns)-1]
	zero := classes[column.Class].zeroEntry
	if !ix.Tuple {
		return e.Value == zero
	}
	parts := layout.SplitTuple(e.Value)
	last := parts[len(parts)-1]
	return last == layout.NilPart || last == column.Part(zero)
}

// entriesDisagree reports whether two objects only seem to share a value, by what their entries say. The entries may be
// out of date, so they count only where the roots leave a doubt.
func entriesDisagree(ix Index, value string, a, b *object.Head) bool {
	ofA, ofB := entriesIn(a, ix.Name), entriesIn(b, ix.Name)
	// A blank is nil in one object, and may be zero in the other.
	if len(ofA) > 0 && len(ofB) > 0 && slices.Contains(layout.SplitTuple(value), blankPart) {
		return !slices.ContainsFunc(ofA, func(e layout.Entry) bool {
			return slices.ContainsFunc(ofB, func(other layout.Entry) bool { return other.Value == e.Value })
		})
	}
	// A member named "a.b" is left out of a root while it is zero, and the path then leads to the b in a.
	allZero := func(entries []layout.Entry) bool {
		return len(entries) > 0 && !slices.ContainsFunc(entries, func(e layout.Entry) bool { return !endsInZero(ix, e) })
	}
	return strings.Contains(ix.Paths[len(ix.Paths)-1], ".") && (allZero(ofA) || allZero(ofB))
}

// holder is an object that was seen with a unique value.
type holder struct {
	// index is a position in checker.built.
	index     int
	value, id string
}

func (h holder) entry() spool.Entry {
	return spool.Entry{Rank: int64(h.index), Name: h.sortPrefix() + h.id, Value: h.value}
}

// sortPrefix starts with the length, so that it begins the name of no other value's entry.
func (h holder) sortPrefix() string { return fmt.Sprint(len(h.value), ":", h.value) }

func holderIn(e spool.Entry) holder {
	h := holder{index: int(e.Rank), value: e.Value}
	h.id = e.Name[len(h.sortPrefix()):]
	return h
}

// duplicates reports each holder of a unique value but the first, which it names.
func (k *checker) duplicates() error {
	var first holder
	// Two objects can share all the values of a slice. To confirm each value would read both objects for each.
	type pair struct {
		index         int
		first, second string
	}
	reported := map[pair]bool{}
	return k.holders.Each(func(e spool.Entry) error {
		next := holderIn(e)
		if first.id == "" || next.index != first.index || next.value != first.value {
			first = next
			return nil
		}
		both := pair{first.index, first.id, next.id}
		if reported[both] {
			return nil
		}
		before, firstHolds, err := k.stillHolds(first)
		if !firstHolds {
			first = next
			return err
		}
		finding, err := k.confirmDuplicate(before, next)
		if finding == nil {
			return err
		}
		reported[both] = true
		return k.report(finding)
	})
}

// stillHolds reads a holder again, and reports whether it still has the value.
func (k *checker) stillHolds(o holder) (*object.Head, bool, error) {
	h, exists, err := k.reread(o.id)
	if !exists {
		return nil, false, err
	}
	return h, slices.Contains(k.uniqueValues(h, k.built[o.index]), o.value), nil
}

// confirmDuplicate returns the finding on a second holder if the first, which has just been read, keeps the value until
// after the second has been read. Otherwise the value may only have passed from one to the other.
func (k *checker) confirmDuplicate(first *object.Head, second holder) (*Finding, error) {
	ix := k.built[second.index]
	h, holds, err := k.stillHolds(second)
	if !holds || entriesDisagree(ix, second.value, first, h) {
		return nil, err
	}
	built, err := k.stillBuilt(k.session, ix)
	if !built {
		return nil, err
	}
	after, exists, err := k.reread(first.ID)
	if !exists {
		return nil, err
	}
	// An entry keeps its token through writes to other fields, and gets a new one if its value leaves and returns.
	entries := entriesIn(first, ix.Name)
	sameEntries := len(entries) > 0 && slices.Equal(entries, entriesIn(after, ix.Name))
	if !unchanged(first, after) && !sameEntries {
		return nil, nil
	}
	detail := fmt.Sprintf("%q has the same value in the unique index on %q: change or delete one of the two, and call Reindex", first.Key, ix.Name)
	if classes[ix.Columns[len(ix.Columns)-1].Class].zeroEntry == "" {
		detail += "; if the last field has the zero value of its type, say so with --zero"
	}
	return &Finding{Problem: Duplicate, Key: h.Key, Detail: detail}, nil
}
