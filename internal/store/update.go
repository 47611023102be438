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
	rest, err := settleEarlier(s, []Request{{Store: st, Value: value, Options: o}}, nil)
	if len(rest) == 0 {
		return err
	}
	// An id that cannot be read is refused by the first attempt.
	id, _ := st.Objects.Model.ID.Stored(value)
	turns := st.turnsAt(id, queue.Overwriter)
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
	turns := st.turnsAt(id, queue.Rewriter)
	err = txn.Retry(s, turns, func() (outraced bool, err error) {
		if cached := st.loader.CachedForWrite(id, sel); cached != nil {
			if again, err := u.fromCache(s, cached); !again {
				return false, err
			}
			// A read would be outraced as the cached snapshot was, so the next attempt is to have the object to itself.
			if turns[0].WroteInCrowd() {
				return true, txn.ErrChanged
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
	base, err := u.runCallback()
	if err != nil {
		return false, err
	}
	return u.save(s, base)
}

// fromCache makes an attempt on a cached snapshot, without asking first whether that is current: the guards of the
// write do. If the attempt ends in any other way, it asks then. again says that its result does not count.
func (u *update) fromCache(s *session.Session, cached *snapshot.Object) (again bool, err error) {
	loader := u.store.loader
	var base field.Baseline
	if u.value, err = loader.Copy(s, u.id, cached); err == nil {
		base, again, err = u.runCallbackOnCached(s, cached)
	}
	if err == nil && !again {
		again, err = u.save(s, base)
	}
	if !again && !fault.Applied(err) && !errors.Is(err, fault.ErrOutcomeUnknown) {
		stale, unknown := loader.IsStale(s, cached)
		again = stale || unknown != nil
	}
	if !again {
		loader.Cache.Count(s.Stats, true)
	}
	return again, err
}

// runCallbackOnCached is runCallback, but drops a panic if the server says that the snapshot is stale: the callback may
// count on a write that its caller knows to be stored.
func (u *update) runCallbackOnCached(s *session.Session, cached *snapshot.Object) (base field.Baseline, stale bool, err error) {
	returned := false
	defer func() {
		if returned {
			return
		}
		if stale, _ = u.store.loader.IsStale(s, cached); stale {
			_ = recover()
		}
	}()
	base, err = u.runCallback()
	returned = true
	return base, false, err
}

// runCallback lets the caller change the value. It returns the baseline from before that, since the callback may assign to
// the whole object.
func (u *update) runCallback() (field.Baseline, error) {
	b := *u.store.Objects.Baseline(u.value)
	if b.Snapshot != nil {
		if err := u.options.checkRev(b.Snapshot.Key, b.Snapshot.Rev); err != nil {
			return b, err
		}
	}
	return b, callBack(b.Instance, u.change, u.value)
}

// save writes what the callback has changed.
func (u *update) save(s *session.Session, b field.Baseline) (outraced bool, err error) {
	st := u.store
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
