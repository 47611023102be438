package soak_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

// farID is greater than the id of any entry.
const farID = "9999999999999-0"

// snapshot is a read of many keys at one instant, past the repositories. It hands each reply to a function of its own.
type snapshot struct {
	ops   []backend.Op
	takes []func(backend.Reply)
	// damage is the errors of the values that could not be decoded.
	damage error
}

func (s *snapshot) add(op backend.Op, take func(backend.Reply)) {
	s.ops, s.takes = append(s.ops, op), append(s.takes, take)
}

func decode[V any](s *snapshot, stored backend.Value) (value V) {
	s.damage = errors.Join(s.damage, json.Unmarshal([]byte(stored.Text), &value))
	return value
}

// addJSON reads a string, and hands on what it decodes to.
func addJSON[V any](s *snapshot, key string, take func(V)) {
	s.add(backend.Op{Kind: backend.Get, Key: key}, func(r backend.Reply) { take(decode[V](s, r[0])) })
}

// addStream reads all the values of a stream.
func addStream[V any](s *snapshot, key string, values *[]V) {
	op := backend.Op{Kind: backend.XRange, Key: key, Args: []string{"0-0", farID, strconv.Itoa(everyEntry)}}
	s.add(op, func(r backend.Reply) {
		for idAndValue := range slices.Chunk(r, 2) {
			*values = append(*values, decode[V](s, idAndValue[1]))
		}
	})
}

// take makes the read, and returns whether it has succeeded. A failure is a violation, since it meets no fault.
func (s *snapshot) take(r *round) bool {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	replies, err := r.read(ctx, s.ops...)
	for i, reply := range replies {
		s.takes[i](reply)
	}
	if err = errors.Join(err, s.damage); err != nil {
		r.report(wrongError, "reading %q and the keys beside it: %v", s.ops[0].Key, err)
	}
	return err == nil
}
