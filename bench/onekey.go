package main

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	fastjson "github.com/segmentio/encoding/json"
)

// The mappers in this file keep an object as one JSON string whose first member is its version. A fetch is one GET.
// A save is a script that compares the start of the stored string, so the server parses no JSON.

const saveScript = `
if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1`

var errVersionChanged = errors.New("the version has changed")

// oneKeyStore is the part of a oneKeyMapper that does not depend on the type of its objects.
type oneKeyStore struct {
	client    client
	sha       string
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
	// createsBySetNX says that a new object is written by a plain command, and not by the script.
	createsBySetNX bool
}

func newOneKeyStore(ctx context.Context, r *rig) (oneKeyStore, error) {
	sha, err := r.admin.ScriptLoad(ctx, saveScript).Result()
	return oneKeyStore{client: r.client, sha: sha, marshal: json.Marshal, unmarshal: json.Unmarshal}, err
}

// variant returns the store of the named contender.
func (s oneKeyStore) variant(name string) oneKeyStore {
	if name == oneKeyFastJSON {
		s.marshal, s.unmarshal = fastjson.Marshal, fastjson.Unmarshal
	}
	s.createsBySetNX = name == oneKeySetNX
	return s
}

// write stores text if the stored object still has the version base. With a base of 0, there must be none.
func (s oneKeyStore) write(ctx context.Context, key string, base int64, text []byte) (written bool, err error) {
	if base == 0 && s.createsBySetNX {
		return s.client.setNX(ctx, key, text)
	}
	// For an empty start, the script asks for the whole string, which is empty only if the key is missing.
	var start []byte
	if base > 0 {
		start = append(strconv.AppendInt(append(make([]byte, 0, 32), `{"version":`...), base, 10), ',')
	}
	n, err := s.client.evalSHA(ctx, s.sha, key, start, text)
	return n == 1, err
}

// oneKeyMapper stores documents of type D.
type oneKeyMapper[D, C any] struct {
	oneKeyStore
	form[D, C]
	version func(*D) *int64
}

func oneKeyAccounts(s oneKeyStore) mapper[*account] {
	type document struct {
		Version int64 `json:"version"`
		account
	}
	return oneKeyMapper[document, *account]{s, form[document, *account]{
		wrap: func(id string, a *account) *document {
			doc := &document{account: *a}
			doc.ID = id
			return doc
		},
		content: func(doc *document) *account { return &doc.account },
	}, func(doc *document) *int64 { return &doc.Version }}
}

func oneKeyBuildings[F any](s oneKeyStore) mapper[[]*F] {
	type document struct {
		Version int64  `json:"version"`
		ID      string `json:"id"`
		Name    string `json:"name"`
		Flats   []*F   `json:"flats"`
	}
	return oneKeyMapper[document, []*F]{s, form[document, []*F]{
		wrap:    func(id string, flats []*F) *document { return &document{ID: id, Name: buildingName, Flats: flats} },
		content: func(doc *document) []*F { return doc.Flats },
	}, func(doc *document) *int64 { return &doc.Version }}
}

func (m oneKeyMapper[D, C]) Create(ctx context.Context, id string, content C) error {
	return m.save(ctx, rootKey(id), m.wrap(id, content))
}

func (m oneKeyMapper[D, C]) Fetch(ctx context.Context, id string) (content C, err error) {
	doc, err := m.load(ctx, rootKey(id))
	if err != nil {
		return content, err
	}
	return m.content(doc), nil
}

func (m oneKeyMapper[D, C]) Cycle(ctx context.Context, id string, edit func(C)) error {
	key := rootKey(id)
	doc, err := m.load(ctx, key)
	if err != nil {
		return err
	}
	edit(m.content(doc))
	return m.save(ctx, key, doc)
}

func (m oneKeyMapper[D, C]) load(ctx context.Context, key string) (*D, error) {
	text, err := m.client.get(ctx, key)
	if err != nil {
		return nil, err
	}
	doc := new(D)
	return doc, m.unmarshal(text, doc)
}

func (m oneKeyMapper[D, C]) save(ctx context.Context, key string, doc *D) error {
	version := m.version(doc)
	base := *version
	*version++
	text, err := m.marshal(doc)
	if err != nil {
		return err
	}
	written, err := m.write(ctx, key, base, text)
	if err == nil && !written {
		return errVersionChanged
	}
	return err
}
