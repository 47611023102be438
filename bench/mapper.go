package main

import (
	"context"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// The names of the contenders.
const (
	ours            = "automap"
	withCache       = "automap, WithCache"
	withClientCache = "automap, rueidis cache"
	floor           = "floor"
	byHand          = "by hand"
	oneKey          = "one key"
	oneKeyFastJSON  = "one key, fast JSON"
	oneKeySetNX     = "one key, SET NX"

	updating          = "automap, Update"
	updatingWithCache = "automap, Update and WithCache"

	withEviction           = "automap, WithEviction"
	withCacheAndEviction   = "automap, WithCache and WithEviction"
	withSliding            = "automap, WithSlidingTTL"
	withSlidingAndEviction = "automap, WithSlidingTTL and WithEviction"
)

// variant is a way to use automap. The zero value has no options, and cycles by Fetch and Save.
type variant struct {
	caches, evicts, slides bool
	// updates says that a cycle is one call of Update.
	updates bool
}

// variants has the contenders that are automap with options.
var variants = map[string]variant{
	withCache:              {caches: true},
	withClientCache:        {caches: true},
	updating:               {updates: true},
	updatingWithCache:      {updates: true, caches: true},
	withEviction:           {evicts: true},
	withCacheAndEviction:   {caches: true, evicts: true},
	withSliding:            {slides: true},
	withSlidingAndEviction: {slides: true, evicts: true},
}

func (v variant) options() []automap.RepoOption {
	var options []automap.RepoOption
	if v.caches {
		options = append(options, automap.WithCache(automap.CacheConfig{}))
	}
	if v.evicts {
		options = append(options, automap.WithEviction())
	}
	if v.slides {
		options = append(options, automap.WithSlidingTTL(slidingTTL))
	}
	return options
}

// mapper is a way to keep objects in Redis. C is the content of an object: its flats, or the whole of an account.
type mapper[C any] interface {
	Create(ctx context.Context, id string, content C) error
	Fetch(ctx context.Context, id string) (C, error)
	// Cycle fetches an object, edits its content and saves it.
	Cycle(ctx context.Context, id string, edit func(C)) error
}

// entrant is a mapper with a name.
type entrant[C any] struct {
	name string
	mapper[C]
	// witness reads what the mapper stored, through no cache.
	witness   mapper[C]
	reference bool
}

// entrants returns those of the named mappers that the rig's driver has.
func entrants[C any](ctx context.Context, r *rig, s subject[C], names ...string) ([]entrant[C], error) {
	plain, err := s.automapper(r.client.backend(), variant{})
	if err != nil {
		return nil, err
	}
	store, err := newOneKeyStore(ctx, r)
	if err != nil {
		return nil, err
	}
	var list []entrant[C]
	for _, name := range names {
		e := entrant[C]{name: name, witness: plain}
		switch name {
		case withClientCache:
			if r.client.cachingBackend() == nil {
				continue
			}
			// One cached read makes a rueidis connection pipeline for good, which would slow the other contenders.
			var own client
			if own, err = r.anotherClient(); err == nil {
				e.mapper, err = s.automapper(own.cachingBackend(), variants[name])
			}
		case byHand:
			e.mapper, e.reference = s.byHand(r.admin), true
		case oneKey, oneKeyFastJSON, oneKeySetNX:
			e.mapper, e.witness = s.oneKey(store.variant(name)), s.oneKey(store)
			e.reference = name != oneKeySetNX
		default:
			e.mapper, err = s.automapper(r.client.backend(), variants[name])
		}
		if err != nil {
			return nil, err
		}
		list = append(list, e)
	}
	return list, nil
}

// repoMapper is a mapper on an automap.Repository.
type repoMapper[C any] interface {
	mapper[C]
	// CycleToRev is Cycle, and returns the new rev.
	CycleToRev(ctx context.Context, id string, edit func(C)) (rev string, err error)
	// Editor fetches an object, and returns a function that edits that copy and saves it.
	Editor(ctx context.Context, id string, edit func(C)) (func() error, error)
	CacheHits() int64
}

// model is a struct that embeds automap.Root.
type model interface{ Rev() string }

type automapper[T model, C any] struct {
	form[T, C]
	repo    *automap.Repository[T]
	updates bool
}

func newAutomapper[T model, C any](f form[T, C], b backend.Backend, v variant) (repoMapper[C], error) {
	repo, err := automap.NewRepository[T](b, append(v.options(), automap.WithName(collection))...)
	return automapper[T, C]{f, repo, v.updates}, err
}

func (m automapper[T, C]) Create(ctx context.Context, id string, content C) error {
	return m.repo.Save(ctx, m.wrap(id, content))
}

func (m automapper[T, C]) Fetch(ctx context.Context, id string) (content C, err error) {
	object, err := m.repo.Fetch(ctx, id)
	if err != nil {
		return content, err
	}
	return m.content(object), nil
}

func (m automapper[T, C]) Cycle(ctx context.Context, id string, edit func(C)) error {
	_, err := m.CycleToRev(ctx, id, edit)
	return err
}

func (m automapper[T, C]) CycleToRev(ctx context.Context, id string, edit func(C)) (string, error) {
	if m.updates {
		return m.update(ctx, id, edit)
	}
	return m.fetchAndSave(ctx, id, edit)
}

func (m automapper[T, C]) update(ctx context.Context, id string, edit func(C)) (string, error) {
	object, err := m.repo.Update(ctx, id, func(object *T) error { edit(m.content(object)); return nil })
	if err != nil {
		return "", err
	}
	return (*object).Rev(), nil
}

func (m automapper[T, C]) fetchAndSave(ctx context.Context, id string, edit func(C)) (string, error) {
	object, err := m.repo.Fetch(ctx, id)
	if err != nil {
		return "", err
	}
	edit(m.content(object))
	err = m.repo.Save(ctx, object)
	return (*object).Rev(), err
}

func (m automapper[T, C]) Editor(ctx context.Context, id string, edit func(C)) (func() error, error) {
	object, err := m.repo.Fetch(ctx, id)
	return func() error { edit(m.content(object)); return m.repo.Save(ctx, object) }, err
}

func (m automapper[T, C]) CacheHits() int64 { return m.repo.CacheStats().Hits }
