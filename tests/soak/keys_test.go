package soak_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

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

// rootKey returns the root key of an object.
func (r *round) rootKey(c *collection, id int) string {
	segment := strconv.Itoa(id)
	if r.sharedTag {
		tag, _, _ := strings.Cut(segment, tagEnd)
		segment = "{" + tag + "}" + segment[len(tag):]
	} else if r.sharded {
		segment = "{" + segment + "}"
	}
	return r.prefix + c.segment + ":" + segment
}

// indexKeys returns the keys of the indexes that every collection of the round has, and that of the registry.
func (r *round) indexKeys(c *collection) []string {
	keys := []string{r.indexKey(c, "group"), r.indexKey(c, "email"), r.registryKey(c)}
	if c.hasTuples {
		keys = append(keys, r.indexKey(c, floorIndex), r.indexKey(c, handleIndex))
	}
	return keys
}

func (r *round) indexKey(c *collection, name string) string {
	return r.prefix + c.segment + "::index:" + name
}

func (r *round) registryKey(c *collection) string { return r.prefix + c.segment + "::indexes" }

// parse returns the object that a key belongs to, and what follows its root. id is 0 for a key of the whole collection.
func (r *round) parse(key string) (c *collection, id int, suffix string) {
	c = r.others
	if strings.HasPrefix(key, r.prefix+r.owners.segment+":") {
		c = r.owners
	}
	root, _ := r.rootOf(key)
	id = int(number(strings.Replace(strings.TrimLeft(strings.TrimPrefix(root, r.prefix+c.segment), ":{"), "}", "", 1)))
	return c, id, strings.TrimPrefix(key, root)
}

// mayLackHead reports whether an object's other keys may have outlived its root or its meta hash.
func (r *round) mayLackHead(root string) bool {
	return r.skew > 0 || r.evictor.hasEvicted(root) || r.evictor.hasEvicted(root+metaSuffix)
}

// read runs ops on keys in one slot, at one instant.
func (r *round) read(ctx context.Context, ops ...backend.Op) ([]backend.Reply, error) {
	results, err := r.direct.Read(ctx, backend.ReadPlan{Ops: ops})
	if err != nil {
		return nil, err
	}
	return results[0].Replies, results[0].Err
}

// remove unlinks a key, and reports whether it was there.
func (r *round) remove(key string) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	replies, err := r.read(ctx, backend.Op{Kind: backend.Type, Key: key})
	if err != nil || !isKey(replies[0]) {
		return false, err
	}
	stillThere := backend.Op{Kind: backend.HasType, Key: key, Args: []string{replies[0][0].Text}}
	result, err := r.direct.Write(ctx, backend.WritePlan{Guards: []backend.Op{stillThere}, Ops: []backend.Op{{Kind: backend.Unlink, Key: key}}})
	return err == nil && result.Failed == nil, err
}

// life is whether a key exists, and its deadline in Unix milliseconds if it has one.
type life struct {
	exists   bool
	deadline string
}

// isNear reports whether two keys exist, and have deadlines that are at most skew apart.
func (l life) isNear(other life, skew time.Duration) bool {
	apart := number(l.deadline) - number(other.deadline)
	return l.exists && other.exists && max(apart, -apart) <= skew.Milliseconds()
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
			case isLease(key), l.isNear(lives[root], r.skew):
			case !lives[root].exists && r.mayLackHead(root), r.mayBeOrphan(key):
				// The key is what an evicted object has left. checkManifests shows that no object has it for its own.
			default:
				return fmt.Errorf("%q is %+v, and its root is %+v", key, l, lives[root])
			}
		}
	}
	return nil
}

// empty runs the functions that delete a round's objects, and checks that nothing of them is left. It ends the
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
	left = slices.DeleteFunc(left, func(key string) bool { return isRegistry(key) || r.mayBeOrphan(key) || r.isEmptyIndex(ctx, key) })
	if len(left) > 0 {
		return fmt.Errorf("these keys are left: %q", left)
	}
	return err
}

// isEmptyIndex reports whether a key is an index under WithEviction that has nothing but its sentinel.
func (r *round) isEmptyIndex(ctx context.Context, key string) bool {
	if c, id, _ := r.parse(key); !c.evicts || id != 0 {
		return false
	}
	replies, err := r.read(ctx, backend.Op{Kind: backend.ZRangeByLex, Key: key, Args: []string{"-", "+", "0", "2"}})
	return err == nil && len(replies[0]) == 1 && replies[0][0].Text == "\x00\x00complete"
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
