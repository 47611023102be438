package main

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
)

// oneKeyMapper keeps a building as one encoding/json string behind a version-checking script, and its mail in a list.
// The version is both in the document and in a small key, so that a fetch is one GET and the script parses no JSON.
type oneKeyMapper[F any] struct {
	client client
	sha    string
}

type document[F any] struct {
	ID      string `json:"id"`
	Version int64  `json:"version"`
	Name    string `json:"name"`
	Flats   []*F   `json:"flats"`
}

const saveScript = `
if (redis.call('GET', KEYS[2]) or '0') ~= ARGV[1] then return 0 end
redis.call('MSET', KEYS[1], ARGV[3], KEYS[2], ARGV[2])
if ARGV[4] ~= '' then redis.call('RPUSH', KEYS[3], ARGV[4]) end
return 1`

func newOneKeyMapper[F any](ctx context.Context, r *rig) (oneKeyMapper[F], error) {
	sha, err := r.admin.ScriptLoad(ctx, saveScript).Result()
	return oneKeyMapper[F]{r.client, sha}, err
}

func (m oneKeyMapper[F]) Create(ctx context.Context, id string, flats []*F) error {
	return m.save(ctx, &document[F]{ID: id, Name: buildingName, Flats: flats}, nil)
}

func (m oneKeyMapper[F]) Fetch(ctx context.Context, id string) ([]*F, error) {
	doc, err := m.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return doc.Flats, nil
}

func (m oneKeyMapper[F]) Cycle(ctx context.Context, id string, edit func([]*F)) error {
	doc, err := m.load(ctx, id)
	if err != nil {
		return err
	}
	edit(doc.Flats)
	entry, err := json.Marshal(letter)
	if err != nil {
		return err
	}
	return m.save(ctx, doc, entry)
}

func (m oneKeyMapper[F]) load(ctx context.Context, id string) (*document[F], error) {
	text, err := m.client.get(ctx, rootKey(id))
	if err != nil {
		return nil, err
	}
	doc := new(document[F])
	return doc, json.Unmarshal(text, doc)
}

func (m oneKeyMapper[F]) save(ctx context.Context, doc *document[F], entry []byte) error {
	base := strconv.AppendInt(nil, doc.Version, 10)
	doc.Version++
	text, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	keys := []string{rootKey(doc.ID), rootKey(doc.ID) + ":version", mailKey(doc.ID)}
	saved, err := m.client.evalSHA(ctx, m.sha, keys, base, strconv.AppendInt(nil, doc.Version, 10), text, entry)
	if err == nil && saved != 1 {
		return errors.New("the version has changed")
	}
	return err
}
