package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

func same[T any](what string, want, got T) error {
	if !reflect.DeepEqual(want, got) {
		return fmt.Errorf("%s: want %.200s, got %.200s", what, fmt.Sprint(want), fmt.Sprint(got))
	}
	return nil
}

// checkStored fails unless a mapper fetches the wanted content.
func (s subject[C]) checkStored(ctx context.Context, m mapper[C], id string, want C) error {
	got, err := m.Fetch(ctx, id)
	if err != nil {
		return err
	}
	return s.sameContent("the stored "+s.holds, want, got)
}

func (s subject[C]) sameContent(what string, want, got C) error {
	return same(what, s.data(want), s.data(got))
}

// checkHits fails for a cache that has never been of use.
func checkHits[C any](e entrant[C]) error {
	m, ok := e.mapper.(repoMapper[C])
	if ok && variants[e.name].caches && m.CacheHits() == 0 {
		return errors.New("the cache has had no hit")
	}
	return nil
}

// checkList checks the length and the last entry of a Redis list.
func checkList[T any](ctx context.Context, s *server, key string, length int, last T) error {
	pipe := s.admin.Pipeline()
	count, text := pipe.LLen(ctx, key), pipe.LIndex(ctx, key, -1)
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	got, err := decode[T](text.Val())
	return errors.Join(err, same("the length of "+key, length, int(count.Val())), same("the end of "+key, last, got))
}

func decode[T any](text string) (value T, err error) {
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}
