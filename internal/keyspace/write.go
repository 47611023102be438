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
		result := k.check(op)
		if result.err != nil {
			return backend.WriteResult{}, result.err
		}
		if !result.holds {
			return backend.WriteResult{Failed: &backend.FailedGuard{Index: i, Saw: result.saw}}, nil
		}
	}
	deadlines, err := k.prepare(plan.Ops)
	if err != nil {
		return backend.WriteResult{}, err
	}
	e := execution{space: k, now: k.now(), deadlines: deadlines}
	replies := make([]backend.Reply, len(plan.Ops))
	for i, op := range plan.Ops {
		replies[i] = e.apply(op)
	}
	return backend.WriteResult{Replies: replies}, nil
}

// prepare returns the error that any of the ops would meet, or else the deadlines that they inherit, by key.
func (k *Keyspace) prepare(ops []backend.Op) (map[string]int64, error) {
	unlinked, deadlines := map[string]bool{}, map[string]int64{}
	for _, op := range ops {
		w := writes[op.Kind]
		v, err := k.lookup(op)
		if err == nil && w.check != nil {
			err = w.check(v, op.Args)
		}
		if err != nil && !unlinked[op.Key] {
			return nil, err
		}
		if w.unlinks {
			unlinked[op.Key] = true
		}
		if w.inherits {
			deadlines[op.Key] = v.deadline
		}
	}
	return deadlines, nil
}

// execution is the state of a plan whose writes are being applied.
type execution struct {
	space     *Keyspace
	now       int64            // one instant for the whole plan
	deadlines map[string]int64 // from prepare
	inherited int64            // the deadline that the last Inherit or InheritIfNone took, or 0 for none
	replaces  bool             // inherited also goes to a key that has a deadline
}

func (e *execution) apply(op backend.Op) backend.Reply {
	w := writes[op.Kind]
	if w.edit == nil {
		w.manage(e, op)
		return nil
	}
	v, _ := e.space.lookup(op)
	reply := w.edit(v, op.Args)
	v.typ = op.Kind.KeyType()
	if v.empty() {
		e.space.remove(op.Key)
		return reply
	}
	put(&e.space.keys, op.Key, v)
	if e.inherited != 0 && w.creates && (e.replaces || v.deadline == 0) {
		e.space.setDeadline(op.Key, e.inherited)
	}
	return reply
}

// write is how one Kind of write is executed. It has either edit or manage.
type write struct {
	// edit changes a key's content, and returns the reply.
	edit func(v *value, args []string) backend.Reply
	// manage acts on a key as a whole, or on its deadline. The reply is empty.
	manage func(e *execution, op backend.Op)
	// check, if set, returns the error that edit would meet.
	check func(v *value, args []string) error

	creates  bool // can create its key, which then takes an inherited deadline
	unlinks  bool // later ops of the plan may write the key as any type
	inherits bool // needs the deadline that its key had before the plan
}

var writes = map[backend.Kind]write{
	backend.Set:      {edit: set, creates: true},
	backend.IncrBy:   {edit: incrBy, creates: true, check: checkIncrBy},
	backend.HSet:     {edit: hSet, creates: true},
	backend.HDel:     {edit: hDel},
	backend.HPrepend: {edit: hPrepend, creates: true},
	backend.HMax:     {edit: hMax, creates: true},
	backend.RPush:    {edit: rPush, creates: true},
	backend.SAdd:     {edit: sAdd, creates: true},
	backend.SRem:     {edit: sRem},
	backend.ZAdd:     {edit: zAdd, creates: true},
	backend.ZRem:     {edit: zRem},
	backend.ZIncrBy:  {edit: zIncrBy, creates: true, check: checkZIncrBy},

	backend.Unlink:        {manage: unlink, unlinks: true},
	backend.Inherit:       {manage: inherit, inherits: true},
	backend.InheritIfNone: {manage: inheritIfNone, inherits: true},
	backend.ExpireAt:      {manage: expireAt},
	backend.ExpireIn:      {manage: expireIn},
	backend.Persist:       {manage: dropDeadline},
}

func unlink(e *execution, op backend.Op)        { e.space.remove(op.Key) }
func inherit(e *execution, op backend.Op)       { e.inherited, e.replaces = e.deadlines[op.Key], true }
func inheritIfNone(e *execution, op backend.Op) { e.inherited, e.replaces = e.deadlines[op.Key], false }
func expireIn(e *execution, op backend.Op)      { e.space.setDeadline(op.Key, e.now+intArg(op.Args[0])) }
func dropDeadline(e *execution, op backend.Op)  { e.space.setDeadline(op.Key, 0) }

func expireAt(e *execution, op backend.Op) {
	if at := intArg(op.Args[0]); at > e.now {
		e.space.setDeadline(op.Key, at)
	} else {
		e.space.remove(op.Key)
	}
}

func set(v *value, args []string) backend.Reply {
	v.text = args[0]
	return nil
}

func checkIncrBy(v *value, args []string) error {
	n, err := v.integer()
	delta := intArg(args[0])
	overflows := (n+delta > n) != (delta > 0)
	if err != nil || overflows {
		return backend.ErrBadNumber
	}
	return nil
}

func incrBy(v *value, args []string) backend.Reply {
	n, _ := v.integer()
	v.text = strconv.FormatInt(n+intArg(args[0]), 10)
	return backend.Reply{backend.Text(v.text)}
}

func hSet(v *value, args []string) backend.Reply {
	before := len(v.hash)
	for pair := range slices.Chunk(args, 2) {
		put(&v.hash, pair[0], pair[1])
	}
	return count(len(v.hash) - before)
}

func hDel(v *value, fields []string) backend.Reply { return deleteAll(v.hash, fields) }

func hPrepend(v *value, args []string) backend.Reply {
	text := args[1] + v.hash[args[0]]
	put(&v.hash, args[0], text[:min(int64(len(text)), intArg(args[2]))])
	return nil
}

func hMax(v *value, args []string) backend.Reply {
	if n, ok := parseInt(v.hash[args[0]]); !ok || n < intArg(args[1]) {
		put(&v.hash, args[0], args[1])
	}
	return nil
}

func rPush(v *value, entries []string) backend.Reply {
	v.list = append(v.list, entries...)
	return count(len(v.list))
}

func sAdd(v *value, members []string) backend.Reply {
	before := len(v.set)
	for _, member := range members {
		put(&v.set, member, true)
	}
	return count(len(v.set) - before)
}

func sRem(v *value, members []string) backend.Reply { return deleteAll(v.set, members) }

func zAdd(v *value, args []string) backend.Reply {
	before := len(v.zset.scores)
	for pair := range slices.Chunk(args, 2) {
		v.zset.put(pair[1], floatArg(pair[0]))
	}
	return count(len(v.zset.scores) - before)
}

func zRem(v *value, members []string) backend.Reply {
	before := len(v.zset.scores)
	for _, member := range members {
		v.zset.remove(member)
	}
	return count(before - len(v.zset.scores))
}

func checkZIncrBy(v *value, args []string) error {
	if math.IsNaN(v.zset.scores[args[1]] + floatArg(args[0])) {
		return backend.ErrBadNumber
	}
	return nil
}

func zIncrBy(v *value, args []string) backend.Reply {
	score := v.zset.scores[args[1]] + floatArg(args[0])
	v.zset.put(args[1], score)
	return backend.Reply{scoreValue(score)}
}

// put sets an entry of a map that may be nil.
func put[V any](m *map[string]V, key string, v V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = v
}

func deleteAll[V any](m map[string]V, keys []string) backend.Reply {
	before := len(m)
	for _, key := range keys {
		delete(m, key)
	}
	return count(before - len(m))
}
