package admin

import (
	"fmt"
	"slices"

	"golang.org/x/text/cases"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/object"
)

// A value that is held twice is found in the roots, not in the index: one of its holders usually lacks the entry, and
// during a change of tags an object has entries that the registry's signature does not describe.

// uniqueValues returns, in a canonical spelling, the values in an index that no other object may have. The texts are
// those of the object's root.
func (k *checker) uniqueValues(h *object.Head, ix builtIndex, texts []string) []string {
	if !ix.unique {
		return nil
	}
	var values []string
	for _, text := range texts {
		value, ok := ix.class.canonical(text)
		if !ok {
			return recordedValues(h, ix, len(texts))
		}
		if ix.class.isZero(value) || text == k.Zeros[ix.name] {
			continue
		}
		if ix.fold {
			value = cases.Fold().String(value)
		}
		values = append(values, value)
	}
	return values
}

// recordedValues is uniqueValues for a type with a spelling of its own, where only the entries tell the values.
// With more entries than the root has values, some are of another signature, and none can be trusted.
func recordedValues(h *object.Head, ix builtIndex, count int) []string {
	entries := entriesIn(h, ix.name)
	if len(entries) > count {
		return nil
	}
	var values []string
	for _, e := range entries {
		if e.Value != ix.class.zeroEntry {
			values = append(values, "entry "+e.Value)
		}
	}
	return values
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
	ix := k.built[o.index]
	members, _ := codec.Members(h.Root)
	return h, slices.Contains(k.uniqueValues(h, ix, indexedTexts(members, ix.name)), o.value), nil
}

// confirmDuplicate returns the finding on a second holder if the first, which has just been read, keeps the value until
// after the second has been read. Otherwise the value may only have passed from one to the other.
func (k *checker) confirmDuplicate(first *object.Head, second holder) (*Finding, error) {
	ix := k.built[second.index]
	h, holds, err := k.stillHolds(second)
	if !holds {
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
	entries := entriesIn(first, ix.name)
	sameEntries := len(entries) > 0 && slices.Equal(entries, entriesIn(after, ix.name))
	if !unchanged(first, after) && !sameEntries {
		return nil, nil
	}
	detail := fmt.Sprintf("%q has the same value of the unique field %q: change or delete one of the two, and call Reindex", first.Key, ix.name)
	if ix.class.zeroEntry == "" {
		detail += "; if that is the zero value of its type, say so with --zero"
	}
	return &Finding{Problem: Duplicate, Key: h.Key, Detail: detail}, nil
}
