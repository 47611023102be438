package object

import (
	"errors"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Tombstone stands in the meta hash for an object that is too large for one write, while its keys are removed by a
// delete or added by an import. It keeps the root document, whose markers lead to those keys, and it keeps a new
// object away until they are dealt with.
type Tombstone struct {
	// Key and Root are the root's key and text. Token is that of the write which left the tombstone.
	Key, Token, Root string
}

// Tombstone returns the one in the object's meta hash. ok is false if there is none.
func (h *Head) Tombstone() (t Tombstone, ok bool) {
	text := h.Meta.Deleted
	end := min(len(text), layout.TokenSize)
	return Tombstone{Key: h.Key, Token: text[:end], Root: text[end:]}, text != ""
}

// Write returns the op that stores the tombstone.
func (t Tombstone) Write() backend.Op {
	return layout.Op(backend.HSet, layout.MetaKey(t.Key), layout.Deleted, t.Token+t.Root)
}

// Stands returns the guard that the tombstone is still there.
func (t Tombstone) Stands() backend.Op {
	return layout.Op(backend.HContains, layout.MetaKey(t.Key), layout.Deleted, t.Token)
}

// Lease returns the key that an import holds while it builds an object beneath the tombstone.
func (t Tombstone) Lease() string { return layout.Lease(t.Key, t.Token) }

// Entombed reads the tombstone that the write with that token has left, and the index entries that are still recorded
// beside it. ok is false if another call has purged it.
func (c *Collection) Entombed(s *session.Session, root, token string) (t Tombstone, entries []layout.Entry, ok bool, err error) {
	err = eachMetaPage(s, root, noRepeats, func(page backend.Reply) error {
		entries = append(entries, layout.ParseMeta(page).Entries...)
		return nil
	})
	// The tombstone is read last, to show that no page was of a new object with the same id.
	h := &Head{Key: root}
	if err == nil {
		err = s.Ask(c.AskMeta(h))
	}
	t, _ = h.Tombstone()
	return t, entries, t.Token == token, remainsError(root, err)
}

// Purge removes the keys that a tombstone leads to, and then the tombstone. Each step is guarded by the tombstone, so
// that one which arrives late cannot hit a new object.
func (c *Collection) Purge(s *session.Session, t Tombstone) error {
	guards := []backend.Op{layout.HasType(t.Key, backend.TypeNone), t.Stands()}
	doomed := batcher{flush: func(keys []string) error { return stepUnder(s, guards, Unlinks(keys)...) }}
	// The lease goes first, which stops an import that is still running.
	err := doomed.flush([]string{t.Lease()})
	if err == nil {
		err = c.eachKey(s, t.Key, t.Root, mayRepeat, func(keys []string, _ int) error { return doomed.add(keys) })
	}
	if err == nil && c.Evicts {
		err = eachMetaPage(s, t.Key, mayRepeat, func(page backend.Reply) error { return doomed.add(layout.ListedKeys(t.Key, page)) })
	}
	if err == nil {
		err = doomed.add([]string{layout.MetaKey(t.Key)})
	}
	if err == nil {
		err = doomed.finish()
	}
	return remainsError(t.Key, err)
}

// remainsError returns the error of a delete that has left a tombstone, if purging that has failed with err.
func remainsError(root string, err error) error {
	if err == nil || errors.Is(err, errStop) {
		return nil
	}
	return fault.At(root, "", fault.Errorf("the object is deleted, but some of its keys remain until Delete is called again: %w", err))
}
