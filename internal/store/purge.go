package store

import (
	"errors"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

const (
	// smallObject is the most items and keys that an object may have to be deleted in one write.
	smallObject = 10_000
	// purgeBatch is the number of keys removed at a time from a larger one.
	purgeBatch = 1000
	// scanWidth is the number of hashes scanned in one round trip, and scanSize the items asked for over all of them.
	scanWidth = 200
	scanSize  = 2000
)

var errStop = errors.New("the walk was stopped")

// walk gives visit the keys beneath a root document, each hash after all that is beneath it, and the number of
// items that it has scanned since the last visit.
func (c *Call) walk(key, root string, visit func(keys []string, scanned int) error) error {
	var doc *model.Doc
	if c.Model != nil {
		doc = c.Model.Doc
	}
	return c.descend(document.Beneath(doc, key, root), visit)
}

func (c *Call) descend(children []document.Child, visit func(keys []string, scanned int) error) error {
	for batch := range slices.Chunk(children, scanWidth) {
		keys := make([]string, len(batch))
		var hashes []document.Child
		var cursors []string
		for i, child := range batch {
			if keys[i] = child.Key; child.Kind.HasItems() {
				hashes, cursors = append(hashes, child), append(cursors, "0")
			}
		}
		for len(hashes) > 0 {
			plans := make([]backend.ReadPlan, len(hashes))
			for i, hash := range hashes {
				plans[i].Ops = []backend.Op{{Kind: backend.HScan, Key: hash.Key, Args: []string{cursors[i], strconv.Itoa(scanSize / len(hashes))}}}
			}
			results, err := c.readEach(plans)
			if err != nil {
				return err
			}
			var beneath []document.Child
			scanned, unfinished := 0, 0
			for i, result := range results {
				// A key of the wrong type has nothing beneath it, and goes like any other.
				if isTypeError(result.Err) {
					continue
				} else if result.Err != nil {
					return result.Err
				}
				hash, page := hashes[i], result.Replies[0]
				for pair := range slices.Chunk(page[1:], 2) {
					beneath, scanned = append(beneath, document.BeneathItem(hash.Item, hash.Key, pair[0].Text, pair[1].Text)...), scanned+1
				}
				if page[0].Text != "0" {
					hashes[unfinished], cursors[unfinished] = hash, page[0].Text
					unfinished++
				}
			}
			hashes = hashes[:unfinished]
			if err := visit(nil, scanned); err != nil {
				return err
			}
			if err := c.descend(beneath, visit); err != nil {
				return err
			}
		}
		if err := visit(keys, 0); err != nil {
			return err
		}
	}
	return nil
}

// survey lists the keys beneath a root document, unless those and the items in them are more than limit.
func (c *Call) survey(key, root string, limit int) (all []string, small bool, err error) {
	items := 0
	err = c.walk(key, root, func(keys []string, scanned int) error {
		if all, items = append(all, keys...), items+scanned; items+len(all) > limit {
			return errStop
		}
		return nil
	})
	if errors.Is(err, errStop) {
		return nil, false, nil
	}
	return all, true, err
}

// Purge removes the keys of a deleted object, and then its tombstone. The tombstone keeps a new object away until
// then, and guards each step, so that a late one cannot hit that new object.
func (c *Call) Purge(key, tombstone string) error {
	token, root := tombstone[:min(len(tombstone), layout.TokenSize)], tombstone[min(len(tombstone), layout.TokenSize):]
	guards := []backend.Op{
		layout.HasType(key, backend.TypeNone),
		{Kind: backend.HContains, Key: layout.MetaKey(key), Args: []string{layout.Deleted, token}},
	}
	// An import builds an object beneath a tombstone for as long as it holds this lease, so that goes first.
	batch := []string{layout.Lease(key, token)}
	flush := func() error {
		failed, err := c.tidy(guards, unlinks(batch)...)
		// The step can be repeated safely, so a lost reply need not end the purge.
		for attempt := 1; err != nil && !errors.Is(err, backend.ErrNotApplied) && attempt < settleAttempts; attempt++ {
			failed, err = c.tidy(guards, unlinks(batch)...)
		}
		if batch = batch[:0]; failed != nil {
			return errStop
		}
		return err
	}
	err := flush()
	if err == nil {
		err = c.walk(key, root, func(keys []string, _ int) error {
			if batch = append(batch, keys...); len(batch) < purgeBatch {
				return nil
			}
			return flush()
		})
	}
	if batch = append(batch, layout.MetaKey(key)); err == nil {
		err = flush()
	}
	if err == nil || errors.Is(err, errStop) {
		return nil
	}
	return fault.At(key, "", errUnfinished(err))
}
