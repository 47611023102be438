// Package dump takes a backend.Dump from a Redis server, and turns one back into writes. It imports no Redis client.
package dump

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

//go:embed entry.lua
var entryScript string

// Command sends one command to one server. A reply is a string or []byte, an int64, or a []any of replies.
type Command = func(ctx context.Context, args ...string) (any, error)

// Take reads every key of the servers. Each key is read atomically, but the whole is not.
func Take(ctx context.Context, servers ...Command) (backend.Dump, error) {
	all := backend.Dump{}
	for _, do := range servers {
		reply, err := do(ctx, "KEYS", "*")
		if err != nil {
			return nil, fmt.Errorf("listing the keys: %w", err)
		}
		keys, err := flatten(nil, reply)
		if err != nil {
			return nil, fmt.Errorf("listing the keys: %w", err)
		}
		for _, key := range keys {
			entry, err := take(ctx, do, key)
			if err != nil {
				return nil, fmt.Errorf("dumping key %q: %w", key, err)
			}
			if entry.Type != backend.TypeNone {
				all[key] = entry
			}
		}
	}
	return all, nil
}

func take(ctx context.Context, do Command, key string) (backend.Entry, error) {
	reply, err := do(ctx, "EVAL", entryScript, "1", key)
	if err != nil {
		return backend.Entry{}, err
	}
	words, err := flatten(nil, reply)
	if err != nil {
		return backend.Entry{}, err
	}
	if len(words) < 2 {
		return backend.Entry{}, fmt.Errorf("the reply has %d values, too few for a type and a deadline", len(words))
	}
	entry := backend.Entry{Type: backend.KeyType(words[0])}
	if entry.Deadline, err = strconv.ParseInt(words[1], 10, 64); err != nil {
		return backend.Entry{}, err
	}
	return entry, fill(&entry, words[2:])
}

func fill(entry *backend.Entry, content []string) (err error) {
	switch entry.Type {
	case backend.TypeString:
		entry.String = content[0]
	case backend.TypeList:
		entry.List = content
	case backend.TypeSet:
		entry.Set = slices.Sorted(slices.Values(content))
	case backend.TypeHash:
		entry.Hash = make(map[string]string, len(content)/2)
		for pair := range slices.Chunk(content, 2) {
			entry.Hash[pair[0]] = pair[1]
		}
	case backend.TypeStream:
		entry.LastID = content[0]
		for pair := range slices.Chunk(content[1:], 2) {
			entry.Stream = append(entry.Stream, backend.StreamEntry{ID: pair[0], Value: pair[1]})
		}
	case backend.TypeZSet:
		entry.ZSet = make(map[string]float64, len(content)/2)
		for pair := range slices.Chunk(content, 2) {
			if entry.ZSet[pair[0]], err = strconv.ParseFloat(pair[1], 64); err != nil {
				return err
			}
		}
	}
	return nil
}

func flatten(words []string, reply any) (_ []string, err error) {
	switch reply := reply.(type) {
	case string:
		return append(words, reply), nil
	case []byte:
		return append(words, string(reply)), nil
	case int64:
		return append(words, strconv.FormatInt(reply, 10)), nil
	case []any:
		for _, item := range reply {
			if words, err = flatten(words, item); err != nil {
				return nil, err
			}
		}
		return words, nil
	}
	return nil, fmt.Errorf("a reply is a %T, not a string, []byte, int64 or []any", reply)
}

// Ops returns the writes that make a missing key hold entry.
func Ops(key string, entry backend.Entry) []backend.Op {
	op := backend.Op{Key: key}
	switch entry.Type {
	case backend.TypeString:
		op.Kind, op.Args = backend.Set, []string{entry.String}
	case backend.TypeList:
		op.Kind, op.Args = backend.RPush, entry.List
	case backend.TypeSet:
		op.Kind, op.Args = backend.SAdd, entry.Set
	case backend.TypeHash:
		op.Kind = backend.HSet
		for field, value := range entry.Hash {
			op.Args = append(op.Args, field, value)
		}
	case backend.TypeZSet:
		op.Kind = backend.ZAdd
		for member, score := range entry.ZSet {
			op.Args = append(op.Args, strconv.FormatFloat(score, 'g', -1, 64), member)
		}
	case backend.TypeStream:
		return withDeadline(streamOps(key, entry), key, entry.Deadline)
	case backend.TypeNone:
		return nil
	}
	return withDeadline([]backend.Op{op}, key, entry.Deadline)
}

func streamOps(key string, entry backend.Entry) []backend.Op {
	put := backend.Op{Kind: backend.XPut, Key: key}
	for _, e := range entry.Stream {
		put.Args = append(put.Args, e.ID, e.Value)
	}
	if n := len(entry.Stream); n > 0 && entry.Stream[n-1].ID == entry.LastID {
		return []backend.Op{put}
	}
	// An entry that is added and removed leaves its id as the last.
	put.Args = append(put.Args, entry.LastID, "")
	return []backend.Op{put, {Kind: backend.XDel, Key: key, Args: []string{entry.LastID}}}
}

func withDeadline(ops []backend.Op, key string, deadline int64) []backend.Op {
	if deadline == 0 {
		return ops
	}
	return append(ops, backend.Op{Kind: backend.ExpireAt, Key: key, Args: []string{strconv.FormatInt(deadline, 10)}})
}
