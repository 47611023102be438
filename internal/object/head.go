package object

import (
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Head is an object's root and meta hash. A reader passes the queries for what it needs to Session.Ask, and the
// other fields stay zero.
type Head struct {
	ID, Key            string
	RootType, MetaType backend.KeyType
	// Root is the stored text of the root.
	Root string
	Meta layout.Meta
	// Deadline is in Unix milliseconds, or 0 for none.
	Deadline int64
	// Loading says that the lease of a FetchOrCreate stands.
	Loading bool
}

// Exists reports whether the root key is there, with whatever type. It needs AskRoot or AskRootType.
func (h *Head) Exists() bool { return h.RootType != backend.TypeNone }

// AskRoot fills Root and RootType. Its plan fails if the root is no string.
func (h *Head) AskRoot() session.Query {
	return query(backend.Get, h.Key, func(r session.Reply) {
		h.Root, h.RootType = r.Text(), backend.TypeString
		if !r.Present() {
			h.RootType = backend.TypeNone
		}
	})
}

// AskRootType fills RootType.
func (h *Head) AskRootType() session.Query {
	return query(backend.Type, h.Key, func(r session.Reply) { h.RootType = r.KeyType() })
}

// AskMeta fills Meta. Its plan fails if the meta key is no hash.
func (h *Head) AskMeta() session.Query {
	return query(backend.HGetAll, layout.MetaKey(h.Key), func(r session.Reply) { h.Meta = layout.ParseMeta(r.Values) })
}

// AskMeta is Head.AskMeta, unless the collection HasLongMeta. Meta then has its Entries only if it ListsEntries.
func (c *Collection) AskMeta(h *Head) session.Query {
	if !c.HasLongMeta() {
		return h.AskMeta()
	}
	return session.Query{Op: layout.ReadMetaFields(h.Key), Take: func(r session.Reply) { h.Meta = layout.ParseMetaFields(r.Values) }}
}

// IsVacant reports whether a create may take the id, and remove what is there. It needs the root's type and Meta.
func (c *Collection) IsVacant(h *Head) bool {
	return !h.Exists() || c.Evicts && h.RootType == backend.TypeString && h.Meta.Rev == ""
}

// AskMetaType fills MetaType.
func (h *Head) AskMetaType() session.Query {
	return query(backend.Type, layout.MetaKey(h.Key), func(r session.Reply) { h.MetaType = r.KeyType() })
}

// AskDeadline fills Deadline.
func (h *Head) AskDeadline() session.Query {
	return query(backend.Deadline, h.Key, func(r session.Reply) { h.Deadline = r.Int() })
}

func query(kind backend.Kind, key string, take func(session.Reply)) session.Query {
	return session.Query{Op: layout.Op(kind, key), Take: take}
}

// CheckRootType returns what is wrong with a root key of the given type, or nil for a string.
func CheckRootType(key string, keyType backend.KeyType) error {
	switch keyType {
	case backend.TypeString:
		return nil
	case backend.TypeNone:
		return fault.ErrNotFound
	default:
		return &backend.TypeError{Key: key, Want: backend.TypeString}
	}
}

// AskDamaged is Reader.Ask for keys that may have the wrong type. Of such a key it reads the type in place of the data.
func AskDamaged(read session.Reader, queries ...session.Query) error {
	for {
		err := read.Ask(queries...)
		wrong, ok := errors.AsType[*backend.TypeError](err)
		i := slices.IndexFunc(queries, func(q session.Query) bool { return ok && q.Op.Key == wrong.Key && q.Op.Kind != backend.Type })
		if i < 0 {
			return err
		}
		queries[i].Op = layout.Op(backend.Type, wrong.Key)
	}
}

// Inspect reads all that a delete needs to know. anyKey reports whether the root or one of the TopKeys is there.
func (c *Collection) Inspect(s *session.Session, id, key string) (h *Head, anyKey bool, err error) {
	h = &Head{ID: id, Key: key}
	loading := query(backend.Type, layout.LoadLease(key), func(r session.Reply) { h.Loading = r.Exists() })
	queries := []session.Query{h.AskRoot(), c.AskMeta(h), h.AskRootType(), h.AskMetaType(), loading}
	for _, top := range c.TopKeys(key) {
		if top != layout.MetaKey(key) {
			queries = append(queries, query(backend.Type, top, func(r session.Reply) { anyKey = anyKey || r.Exists() }))
		}
	}
	err = AskDamaged(Alive(s, key), queries...)
	if err == nil && c.HasLongMeta() && h.Meta.Rev != "" && !h.Meta.ListsEntries() {
		err = AskDamaged(Alive(s, key), h.AskRoot(), h.AskMeta(), h.AskRootType(), h.AskMetaType())
	}
	return h, anyKey || h.Exists() || h.MetaType != backend.TypeNone, fault.At(key, "", err)
}

// Stat makes sure that an object exists, or gives ErrNotFound. It reads the deadline too if that is asked for.
func (c *Collection) Stat(s *session.Session, id string, withDeadline bool) (*Head, error) {
	key, err := c.Key(id)
	if err != nil {
		return nil, err
	}
	h := &Head{ID: id, Key: key}
	queries := []session.Query{h.AskRootType()}
	if withDeadline {
		queries = append(queries, h.AskDeadline())
	}
	if err = c.Reader(s, key).Ask(queries...); err == nil {
		err = CheckRootType(key, h.RootType)
	}
	return h, fault.At(key, "", err)
}

// Exists reports whether an object's root is there.
func (c *Collection) Exists(s *session.Session, id string) (bool, error) {
	_, err := c.Stat(s, id, false)
	if errors.Is(err, fault.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
