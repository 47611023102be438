package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/txn"
)

// Replace stores the object whatever is there.
func (st *Store) Replace(s *session.Session, value reflect.Value, o Options) error {
	rest, err := settleEarlier(s, []Request{{Store: st, Value: value, Options: o}})
	if len(rest) == 0 {
		return err
	}
	// An id that cannot be read is refused by the first attempt.
	id, _ := st.Objects.Model.ID.Stored(value)
	turns := st.turnsAt(id, queue.Rewriter)
	if st.GenerateIDs && st.Objects.Model.ID.IsZero(value) {
		turns = nil
	}
	return txn.Retry(s, turns, func() (outraced bool, err error) {
		w := &objectWrite{store: st, value: value}
		if err := w.prepareReplace(s, rest[0].Options); err != nil {
			w.revert()
			return false, err
		}
		err = w.commit(s)
		return txn.Outraced(err), err
	})
}

// update is one call of Update or Upsert.
type update struct {
	store     *Store
	id        string
	upsert    bool
	change    func(reflect.Value) error
	options   Options
	selection model.Selection
	// value is the object of the last attempt.
	value reflect.Value
}

// Update fetches an object, lets fn change it, and saves it. With upsert it starts a missing one afresh.
func (st *Store) Update(s *session.Session, id string, upsert bool, fn func(reflect.Value) error, o Options) (reflect.Value, error) {
	sel, err := st.Objects.Model.Select(o.With)
	if err != nil {
		return reflect.Value{}, err
	}
	u := &update{store: st, id: id, upsert: upsert, change: fn, options: o, selection: sel}
	err = txn.Retry(s, st.turnsAt(id, queue.Rewriter), func() (outraced bool, err error) {
		if cached := st.loader.Unchecked(id, sel); cached != nil {
			if stale, err := u.fromCache(s, cached); !stale {
				return false, err
			}
			s.Retries++
		}
		return u.fromServer(s)
	})
	return u.value, err
}

// fromServer makes an attempt on the object as it is stored now.
func (u *update) fromServer(s *session.Session) (outraced bool, err error) {
	u.value, err = u.store.loader.Fetch(s, u.id, read.Request{Selection: u.selection, ForWrite: true})
	if u.upsert && u.options.IfRev == nil && errors.Is(err, fault.ErrNotFound) {
		if err := object.FailedRemoval(err); err != nil {
			return false, err
		}
		u.value, err = blank(u.store, u.id, u.selection)
	}
	if err != nil {
		return false, err
	}
	return u.changeAndSave(s)
}

// fromCache makes an attempt on a cached snapshot, without asking first whether that is current: the guards of the
// write do. If the attempt ends in any other way, it asks then. What came of a stale snapshot is not reported, not even
// a panic, since the callback may count on a write that the caller knows to be stored.
func (u *update) fromCache(s *session.Session, cached *snapshot.Object) (stale bool, err error) {
	loader, decided := u.store.loader, false
	defer func() {
		if !decided && !loader.IsCurrent(s, cached) {
			stale = true
			_ = recover()
		}
		if !stale {
			loader.Cache.Count(s.Stats, true)
		}
	}()
	if u.value, err = loader.Copy(s, u.id, cached); err == nil {
		stale, err = u.changeAndSave(s)
	}
	decided = stale || fault.Applied(err) || errors.Is(err, fault.ErrOutcomeUnknown)
	return stale, err
}

// changeAndSave runs the callback on the value, and writes what it has changed.
func (u *update) changeAndSave(s *session.Session) (outraced bool, err error) {
	st := u.store
	// The callback may assign to the whole object, and so to its baseline.
	b := *st.Objects.Baseline(u.value)
	if b.Snapshot != nil {
		if err := u.options.checkRev(b.Snapshot.Key, b.Snapshot.Rev); err != nil {
			return false, err
		}
	}
	if err := callBack(b.Instance, u.change, u.value); err != nil {
		return false, err
	}
	idField := st.Objects.Model.ID
	if now, _ := idField.Stored(u.value); now != u.id {
		return false, fault.At(b.Instance.RootKey, idField.Label, fault.New(fault.ErrInvalid, "the callback changed the id"))
	}
	w := &objectWrite{store: st, value: u.value, option: u.options.Expiry}
	if err := w.setBase(b.Snapshot, b.Instance); err != nil {
		return false, err
	}
	// The callback may have put in fields from anywhere.
	w.diff.CheckBackend = true
	err = w.commit(s)
	return txn.Outraced(err), err
}

// blank returns a new object with an id. The lazy fields that a fetch would have loaded are loaded, and empty.
func blank(st *Store, id string, sel model.Selection) (reflect.Value, error) {
	m := st.Objects.Model
	value, instance := reflect.New(m.Elem).Elem(), &field.Instance{Repository: st, ID: id, RootKey: st.Objects.Keys.Root(id)}
	st.Objects.Baseline(value).Instance = instance
	if err := m.ID.Set(value, id); err != nil {
		return value, err
	}
	return value, m.Places(value, func(place model.Place, v reflect.Value) error {
		if place.Kind.Lazy() && sel.At(place) != nil {
			h := field.HandleOf(v)
			h.State = field.Loaded(field.Content{}, nil, "")
			instance.Observations.Load(&field.Observation{Key: instance.RootKey + place.Rel, Field: place.Field, Holder: h})
		}
		return nil
	})
}

// callBack runs a user's function on an object or an item, whose fields refuse to write meanwhile.
func callBack(instance *field.Instance, fn func(reflect.Value) error, value reflect.Value) error {
	instance.Locked.Store(true)
	defer instance.Locked.Store(false)
	if err := fn(value); err != nil {
		return fault.Callback{Err: err}
	}
	return nil
}
