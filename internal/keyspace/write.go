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
	unlinked, before := map[string]bool{}, map[string]earlier{}
	for _, op := range plan.Ops {
		w := writes[op.Kind]
		v, err := k.lookup(op)
		if err == nil && w.check != nil {
			err = w.check(v, op.Args)
		}
		if err != nil && !unlinked[op.Key] {
			return backend.WriteResult{}, err
		}
		if w.unlinks {
			unlinked[op.Key] = true
		}
		if v != nil && (w.inherits || w.enlists) {
			before[op.Key] = earlier{v.deadline, v.counts()}
		}
	}
	return backend.WriteResult{Replies: k.apply(plan.Ops, before)}, nil
}

// earlier is what a key had before the plan: its deadline, and whether a manifest in it counted.
type earlier struct {
	deadline int64
	counted  bool
}

// inheritance is the deadline that a plan's ops give to their keys, or 0 for none.
type inheritance struct {
	deadline int64
	// replaces says that a key which has a deadline gets this one too.
	replaces bool
}

// apply executes ops that cannot fail. before holds what the key of each Inherit and Enlist had before the plan.
func (k *Keyspace) apply(ops []backend.Op, before map[string]earlier) []backend.Reply {
	now := k.now()
	var inherited inheritance
	replies := make([]backend.Reply, len(ops))
	for i, op := range ops {
		w := writes[op.Kind]
		switch {
		case w.publishes:
		case w.inherits:
			inherited = inheritance{deadline: before[op.Key].deadline, replaces: w.replaces}
		case w.unlinks:
			k.Remove(op.Key)
		case w.enlists:
			k.enlist(op, before[op.Key].counted)
		case w.deadline != nil:
			if at := w.deadline(op.Args, now, inherited.deadline); at == 0 || at > now {
				k.setDeadline(op.Key, at)
			} else {
				k.Remove(op.Key)
			}
		default:
			replies[i] = k.edit(w, op, inherited)
		}
	}
	return replies
}

func (k *Keyspace) edit(w write, op backend.Op, inherited inheritance) backend.Reply {
	v, _ := k.lookup(op)
	if w.resolve != nil {
		op.Args = w.resolve(k, op)
	}
	reply := w.edit(v, op.Args)
	v.typ = op.Kind.KeyType()
	if v.empty() {
		k.Remove(op.Key)
		return reply
	}
	put(&k.keys, op.Key, v)
	if inherited.deadline != 0 && w.creates && (inherited.replaces || v.deadline == 0) {
		k.setDeadline(op.Key, inherited.deadline)
	}
	return reply
}

// write is how one Kind of write is executed. It has exactly one of edit, deadline, unlinks, inherits, enlists
// and publishes.
type write struct {
	// edit changes the key's content, and returns the reply.
	edit func(v *value, args []string) backend.Reply
	// resolve, if set, does the op's work on other keys or the clock, and returns the arguments for edit.
	resolve func(k *Keyspace, op backend.Op) []string
	// check, if set, returns the error that edit would meet.
	check func(v *value, args []string) error
	// deadline returns the key's new deadline, or 0 for none.
	deadline func(args []string, now, inherited int64) int64

	creates  bool // edit can create the key, which then takes an inherited deadline
	unlinks  bool // removes the key, so that later ops may write it as any type
	inherits bool // hands the deadline that the key had before the plan to the ops after it
	replaces bool // that deadline also goes to keys that have one
	enlists  bool // brings a manifest up to date

	publishes bool // changes nothing here, and leaves its message to the backend
}

var writes = map[backend.Kind]write{
	backend.Set:      {edit: set, creates: true},
	backend.IncrBy:   {edit: incrBy, creates: true, check: checkIncrBy},
	backend.HSet:     {edit: hSet, creates: true},
	backend.HDel:     {edit: hDel},
	backend.HPrepend: {edit: hPrepend, creates: true},
	backend.HMax:     {edit: hMax, creates: true},
	backend.HFollow:  {edit: hFollow},
	backend.HSetFrom: {edit: hSetQuietly, creates: true, resolve: setFromArgs},
	backend.RPush:    {edit: rPush, creates: true},
	backend.SAdd:     {edit: sAdd, creates: true},
	backend.SRem:     {edit: sRem},
	backend.ZAdd:     {edit: zAdd, creates: true},
	backend.ZRem:     {edit: zRem},
	backend.ZIncrBy:  {edit: zIncrBy, creates: true, check: checkZIncrBy},

	backend.ZRemRangeByScore: {edit: zRemRangeByScore},
	backend.IncrGuarded:      {edit: incrBy, creates: true},
	backend.Publish:          {publishes: true},

	backend.XAdd:  {edit: xAdd, creates: true, resolve: withTime},
	backend.XPut:  {edit: xPut, creates: true},
	backend.XDel:  {edit: xDel},
	backend.XTrim: {edit: xTrim},
	backend.XCap:  {edit: hSetQuietly, creates: true, resolve: capStream},

	backend.Unlink:        {unlinks: true},
	backend.Inherit:       {inherits: true, replaces: true},
	backend.InheritIfNone: {inherits: true},
	backend.ExpireAt:      {deadline: func(args []string, _, _ int64) int64 { return intArg(args[0]) }},
	backend.ExpireIn:      {deadline: func(args []string, now, _ int64) int64 { return now + intArg(args[0]) }},
	backend.ExpireAlong:   {deadline: func(_ []string, _, inherited int64) int64 { return inherited }},
	backend.Persist:       {deadline: func([]string, int64, int64) int64 { return 0 }},
	backend.Enlist:        {enlists: true},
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

func hFollow(v *value, args []string) backend.Reply {
	field, leader, tag, text := args[0], args[1], args[2], args[3]
	if v.hasField(field) && v.hasField(leader) && v.hash[field] == v.hash[leader]+tag {
		v.hash[field] = text + tag
	}
	return nil
}

// setFromArgs returns the field and the value that an HSetFrom stores.
func setFromArgs(k *Keyspace, op backend.Op) []string {
	field, text := op.Args[2], op.Args[3]
	if source := k.keys[KeysOf(op)[1]]; source != nil && source.typ == backend.TypeString {
		text += source.text
	}
	return []string{field, text}
}

func hSetQuietly(v *value, args []string) backend.Reply {
	hSet(v, args)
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

func zRemRangeByScore(v *value, args []string) backend.Reply {
	var members []string
	for _, e := range v.zset.within(args[0], args[1], byScore) {
		members = append(members, e.member)
	}
	return zRem(v, members)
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
