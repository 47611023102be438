package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// handMapper keeps automap's layout with go-redis and encoding/json, and rewrites the list at each save. Each read
// and each write is one MULTI. It checks no version, so it does less than the others: it can lose an update.
type handMapper[F any] struct {
	client *redis.Client
	id     func(*F) string
}

type handRoot struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Flats string `json:"flats"`
	Mail  string `json:"mail"`
}

type envelope[F any] struct {
	I    int `json:"i"`
	JSON *F  `json:"json"`
}

func flatsKey(id string) string { return rootKey(id) + ":flats" }

func (m handMapper[F]) Create(ctx context.Context, id string, flats []*F) error {
	return m.save(ctx, handRoot{
		ID: id, Name: buildingName,
		Flats: flatsKey(id) + ` {"type":"hash"}`, Mail: mailKey(id) + ` {"type":"list","lazy":true,"append":true}`,
	}, flats, nil)
}

func (m handMapper[F]) Fetch(ctx context.Context, id string) ([]*F, error) {
	_, flats, err := m.load(ctx, id)
	return flats, err
}

func (m handMapper[F]) Cycle(ctx context.Context, id string, edit func([]*F)) error {
	root, flats, err := m.load(ctx, id)
	if err != nil {
		return err
	}
	edit(flats)
	entry, err := json.Marshal(letter)
	if err != nil {
		return err
	}
	return m.save(ctx, root, flats, entry)
}

func (m handMapper[F]) load(ctx context.Context, id string) (root handRoot, flats []*F, err error) {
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

func (m handMapper[F]) save(ctx context.Context, root handRoot, flats []*F, entry []byte) error {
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
	if entry != nil {
		tx.RPush(ctx, mailKey(root.ID), entry)
	}
	_, err = tx.Exec(ctx)
	return err
}
