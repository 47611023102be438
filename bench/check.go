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

func checkFlats[F any](ctx context.Context, m mapper[F], id string, want []*F) error {
	got, err := m.Fetch(ctx, id)
	if err != nil {
		return err
	}
	return same("the stored flats", want, got)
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
