package soak_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

// This file looks at a round's keys as docs/layout.md spells them, past the repositories.

func (r *round) keys(ctx context.Context) ([]string, error) {
	keys, err := collect(r.direct.Scan(ctx, backend.ScanRequest{Prefix: r.prefix}))
	slices.Sort(keys)
	return slices.Compact(keys), err
}

func isLease(key string) bool    { return strings.Contains(key, "::w:") }
func isRegistry(key string) bool { return strings.HasSuffix(key, "::indexes") }

// rootOf returns the root key of the object that a key belongs to, or false for a key of the whole collection.
func (r *round) rootOf(key string) (string, bool) {
	collection, rest, _ := strings.Cut(strings.TrimPrefix(key, r.prefix), ":")
	id, _, _ := strings.Cut(rest, ":")
	return r.prefix + collection + ":" + id, id != ""
}

// life is whether a key exists, and its deadline in Unix milliseconds if it has one.
type life struct {
	exists   bool
	deadline string
}

// lives reads the life of keys in one slot, at one instant.
func (r *round) lives(ctx context.Context, keys ...string) (map[string]life, error) {
	var plan backend.ReadPlan
	for _, key := range keys {
		plan.Ops = append(plan.Ops, backend.Op{Kind: backend.Type, Key: key}, backend.Op{Kind: backend.Deadline, Key: key})
	}
	results, err := r.direct.Read(ctx, plan)
	if err != nil {
		return nil, err
	}
	lives := map[string]life{}
	for i, reply := range results[0].Replies {
		op := plan.Ops[i]
		l := lives[op.Key]
		if op.Kind == backend.Type {
			l.exists = reply[0].Text != string(backend.TypeNone)
		} else {
			l.deadline = reply[0].Text
		}
		lives[op.Key] = l
	}
	return lives, results[0].Err
}

// checkKeys checks that each key of an object has a root, and its deadline. A lease must run out by itself.
func (r *round) checkKeys(ctx context.Context) error {
	keys, err := r.keys(ctx)
	if err != nil {
		return err
	}
	byRoot := map[string][]string{}
	for _, key := range keys {
		if root, owned := r.rootOf(key); owned {
			byRoot[root] = append(byRoot[root], key)
		}
	}
	for root, keys := range byRoot {
		lives, err := r.lives(ctx, append(keys, root)...)
		if err != nil {
			return err
		}
		for key, l := range lives {
			switch {
			case !l.exists:
			case isLease(key) && l.deadline == "":
				return fmt.Errorf("the lease %q has no deadline", key)
			case !isLease(key) && l != lives[root]:
				return fmt.Errorf("%q is %+v, and its root is %+v", key, l, lives[root])
			}
		}
	}
	return nil
}

// empty runs the functions that delete a round's objects, and checks that no key but a registry is left. It ends the
// leases first, as time would, since the index entries of a lease stay for as long as it does.
func (r *round) empty(ctx context.Context, cleaners ...func(context.Context) error) error {
	err := r.unlink(ctx, isLease)
	for _, clean := range cleaners {
		err = errors.Join(err, clean(ctx))
	}
	if err != nil {
		return err
	}
	left, err := r.keys(ctx)
	left = slices.DeleteFunc(left, isRegistry)
	if len(left) > 0 {
		return fmt.Errorf("these keys are left: %q", left)
	}
	return err
}

// unlink removes those of the round's keys that are chosen.
func (r *round) unlink(ctx context.Context, chosen func(key string) bool) error {
	keys, err := r.keys(ctx)
	for _, key := range keys {
		if err == nil && chosen(key) {
			_, err = r.direct.Write(ctx, backend.WritePlan{Ops: []backend.Op{{Kind: backend.Unlink, Key: key}}})
		}
	}
	return err
}
