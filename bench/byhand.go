package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// The mappers in this file keep automap's layout with go-redis and encoding/json, on whichever driver automap runs.
// They check no version, so they do less than the others: they can lose an update.

// handAccounts reads an account with GET and writes it with SET.
type handAccounts struct{ client *redis.Client }

func (m handAccounts) Create(ctx context.Context, id string, a *account) error {
	return m.save(ctx, accountForm.wrap(id, a))
}

func (m handAccounts) Fetch(ctx context.Context, id string) (*account, error) {
	text, err := m.client.Get(ctx, rootKey(id)).Bytes()
	if err != nil {
		return nil, err
	}
	a := new(account)
	return a, json.Unmarshal(text, a)
}

func (m handAccounts) Cycle(ctx context.Context, id string, edit func(*account)) error {
	a, err := m.Fetch(ctx, id)
	if err != nil {
		return err
	}
	edit(a)
	return m.save(ctx, a)
}

func (m handAccounts) save(ctx context.Context, a *account) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return m.client.Set(ctx, rootKey(a.ID), text, 0).Err()
}

// handBuildings rewrites the list at each save. Each read and each write is one MULTI.
type handBuildings[F any] struct {
	client *redis.Client
	id     func(*F) string
}

type handRoot struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Flats string `json:"flats"`
}

type envelope[F any] struct {
	I    int `json:"i"`
	JSON *F  `json:"json"`
}

func flatsKey(id string) string { return rootKey(id) + ":flats" }

func (m handBuildings[F]) Create(ctx context.Context, id string, flats []*F) error {
	return m.save(ctx, handRoot{ID: id, Name: buildingName, Flats: flatsKey(id) + ` {"type":"hash"}`}, flats)
}

func (m handBuildings[F]) Fetch(ctx context.Context, id string) ([]*F, error) {
	_, flats, err := m.load(ctx, id)
	return flats, err
}

func (m handBuildings[F]) Cycle(ctx context.Context, id string, edit func([]*F)) error {
	root, flats, err := m.load(ctx, id)
	if err != nil {
		return err
	}
	edit(flats)
	return m.save(ctx, root, flats)
}

func (m handBuildings[F]) load(ctx context.Context, id string) (root handRoot, flats []*F, err error) {
	tx := m.client.TxPipeline()
	doc, values := tx.Get(ctx, rootKey(id)), tx.HVals(ctx, flatsKey(id))
	if _, err := tx.Exec(ctx); err != nil {
		return root, nil, err
	}
	if err := json.Unmarshal([]byte(doc.Val()), &root); err != nil {
		return root, nil, err
	}
	flats = make([]*F, len(values.Val()))
	var (
		item envelope[F]
		text []byte
	)
	for _, value := range values.Val() {
		item, text = envelope[F]{}, append(text[:0], value...)
		if err := json.Unmarshal(text, &item); err != nil {
			return root, nil, err
		}
		if item.I < 0 || item.I >= len(flats) {
			return root, nil, fmt.Errorf("a flat has position %d of %d", item.I, len(flats))
		}
		flats[item.I] = item.JSON
	}
	return root, flats, nil
}

func (m handBuildings[F]) save(ctx context.Context, root handRoot, flats []*F) error {
	doc, err := json.Marshal(root)
	if err != nil {
		return err
	}
	hset := append(make([]any, 0, 2+2*len(flats)), "HSET", flatsKey(root.ID))
	var item envelope[F]
	for i, flat := range flats {
		item = envelope[F]{i, flat}
		value, err := json.Marshal(&item)
		if err != nil {
			return err
		}
		hset = append(hset, m.id(flat), value)
	}
	tx := m.client.TxPipeline()
	tx.Set(ctx, rootKey(root.ID), doc, 0)
	tx.Unlink(ctx, flatsKey(root.ID))
	tx.Do(ctx, hset...)
	_, err = tx.Exec(ctx)
	return err
}
