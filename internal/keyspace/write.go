package keyspace

import (
	"math"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

// Write applies the plan if its guards hold. It checks everything before it changes anything, so after an error the
// data is as it was.
func (k *Keyspace) Write(plan backend.WritePlan) (backend.WriteResult, error) {
	k.expire()
	if err := plan.Validate(); err != nil {
		return backend.WriteResult{}, err
	}
	for i, op := range plan.Guards {
		holds, saw, err := k.check(op)
		if err != nil {
			return backend.WriteResult{}, err
		}
		if !holds {
			return backend.WriteResult{Failed: &backend.FailedGuard{Index: i, Saw: saw}}, nil
		}
	}
	unlinked, deadlines := map[string]bool{}, map[string]int64{}
	for _, op := range plan.Ops {
		v, err := k.lookup(op)
		if err == nil {
			err = canIncrement(v, op)
		}
		if err != nil && !unlinked[op.Key] {
			return backend.WriteResult{}, err
		}
		switch op.Kind {
		case backend.Unlink:
			unlinked[op.Key] = true
		case backend.Inherit, backend.InheritIfNone:
			deadlines[op.Key] = v.deadline
		}
	}
	return backend.WriteResult{Replies: k.apply(plan.Ops, deadlines)}, nil
}

func canIncrement(v *value, op backend.Op) error {
	if op.Kind == backend.ZIncrBy && math.IsNaN(v.zset.scores[op.Args[1]]+floatArg(op.Args[0])) {
		return backend.ErrBadNumber
	}
	if op.Kind != backend.IncrBy {
		return nil
	}
	n, err := v.integer()
	if d := intArg(op.Args[0]); err != nil || (n+d > n) != (d > 0) {
		return backend.ErrBadNumber
	}
	return nil
}

// inheritance is the deadline that a plan's ops give to their keys, or 0 for none.
type inheritance struct {
	deadline int64
	// replaces says that a key which has a deadline gets this one too.
	replaces bool
}

func (k *Keyspace) apply(ops []backend.Op, deadlines map[string]int64) []backend.Reply {
	now := k.now()
	var inherited inheritance
	replies := make([]backend.Reply, len(ops))
	for i, op := range ops {
		switch op.Kind {
		case backend.Unlink:
			k.remove(op.Key)
		case backend.Inherit, backend.InheritIfNone:
			inherited = inheritance{deadline: deadlines[op.Key], replaces: op.Kind == backend.Inherit}
		case backend.Persist:
			k.setDeadline(op.Key, 0)
		case backend.ExpireIn:
			k.setDeadline(op.Key, now+intArg(op.Args[0]))
		case backend.ExpireAt:
			if at := intArg(op.Args[0]); at > now {
				k.setDeadline(op.Key, at)
			} else {
				k.remove(op.Key)
			}
		default:
			replies[i] = k.change(op, inherited)
		}
	}
	return replies
}

func (k *Keyspace) change(op backend.Op, inherited inheritance) backend.Reply {
	v, _ := k.lookup(op)
	reply := writes[op.Kind](v, op.Args)
	v.typ = op.Kind.KeyType()
	if v.empty() {
		k.remove(op.Key)
		return reply
	}
	if k.keys == nil {
		k.keys = map[string]*value{}
	}
	k.keys[op.Key] = v
	removes := op.Kind == backend.HDel || op.Kind == backend.SRem || op.Kind == backend.ZRem
	if inherited.deadline != 0 && !removes && (inherited.replaces || v.deadline == 0) {
		k.setDeadline(op.Key, inherited.deadline)
	}
	return reply
}

var writes = map[backend.Kind]func(v *value, args []string) backend.Reply{
	backend.Set: func(v *value, args []string) backend.Reply {
		v.text = args[0]
		return nil
	},
	backend.IncrBy: func(v *value, args []string) backend.Reply {
		n, _ := v.integer()
		v.text = strconv.FormatInt(n+intArg(args[0]), 10)
		return backend.Reply{backend.Text(v.text)}
	},
	backend.HSet: func(v *value, args []string) backend.Reply {
		before := len(v.hash)
		for pair := range slices.Chunk(args, 2) {
			put(&v.hash, pair[0], pair[1])
		}
		return count(len(v.hash) - before)
	},
	backend.HDel: func(v *value, fields []string) backend.Reply { return deleteAll(v.hash, fields) },
	backend.HPrepend: func(v *value, args []string) backend.Reply {
		text := args[1] + v.hash[args[0]]
		put(&v.hash, args[0], text[:min(int64(len(text)), intArg(args[2]))])
		return nil
	},
	backend.HMax: func(v *value, args []string) backend.Reply {
		if n, ok := parseInt(v.hash[args[0]]); !ok || n < intArg(args[1]) {
			put(&v.hash, args[0], args[1])
		}
		return nil
	},
	backend.RPush: func(v *value, entries []string) backend.Reply {
		v.list = append(v.list, entries...)
		return count(len(v.list))
	},
	backend.SAdd: func(v *value, members []string) backend.Reply {
		before := len(v.set)
		for _, member := range members {
			put(&v.set, member, true)
		}
		return count(len(v.set) - before)
	},
	backend.SRem: func(v *value, members []string) backend.Reply { return deleteAll(v.set, members) },
	backend.ZAdd: func(v *value, args []string) backend.Reply {
		before := len(v.zset.scores)
		for pair := range slices.Chunk(args, 2) {
			v.zset.put(pair[1], floatArg(pair[0]))
		}
		return count(len(v.zset.scores) - before)
	},
	backend.ZRem: func(v *value, members []string) backend.Reply {
		before := len(v.zset.scores)
		for _, member := range members {
			v.zset.remove(member)
		}
		return count(before - len(v.zset.scores))
	},
	backend.ZIncrBy: func(v *value, args []string) backend.Reply {
		score := v.zset.scores[args[1]] + floatArg(args[0])
		v.zset.put(args[1], score)
		return backend.Reply{scoreValue(score)}
	},
}

func put[V string | bool | float64](m *map[string]V, key string, v V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = v
}

func deleteAll[V string | bool](m map[string]V, keys []string) backend.Reply {
	before := len(m)
	for _, key := range keys {
		delete(m, key)
	}
	return count(before - len(m))
}
