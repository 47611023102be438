package keyspace

import (
	"maps"
	"slices"

	"github.com/automap/automap/backend"
)

// Read returns a reply for each op of the plan.
func (k *Keyspace) Read(plan backend.ReadPlan) ([]backend.Reply, error) {
	k.expire()
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	replies := make([]backend.Reply, len(plan.Ops))
	for i, op := range plan.Ops {
		if read, ok := reads[op.Kind]; ok {
			v, err := k.lookup(op)
			if err != nil {
				return nil, err
			}
			replies[i] = read(v, op.Args)
			continue
		}
		result := k.check(op)
		if result.err != nil {
			return nil, result.err
		}
		replies[i] = flag(result.holds)
	}
	return replies, nil
}

type reader func(v *value, args []string) backend.Reply

var reads = map[backend.Kind]reader{
	backend.Type: func(v *value, _ []string) backend.Reply { return backend.Reply{backend.Text(string(v.typ))} },
	backend.Deadline: func(v *value, _ []string) backend.Reply {
		return optional(backend.Int(v.deadline), v.deadline != 0)
	},
	backend.Get: func(v *value, _ []string) backend.Reply {
		return optional(backend.Text(v.text), v.typ != backend.TypeNone)
	},
	backend.HMGet: func(v *value, fields []string) backend.Reply {
		reply := make(backend.Reply, len(fields))
		for i, field := range fields {
			reply[i].Text, reply[i].Present = v.hash[field]
		}
		return reply
	},
	backend.HGetAll:     hashPairs,
	backend.HLen:        func(v *value, _ []string) backend.Reply { return count(len(v.hash)) },
	backend.HScan:       onePage(hashPairs),
	backend.HScanQuoted: scanQuoted,
	backend.LRange: func(v *value, args []string) backend.Reply {
		from, to := span(args, len(v.list))
		return texts(v.list[from:to])
	},
	backend.LLen:      func(v *value, _ []string) backend.Reply { return count(len(v.list)) },
	backend.SMembers:  setMembers,
	backend.SIsMember: func(v *value, args []string) backend.Reply { return flag(v.set[args[0]]) },
	backend.SCard:     func(v *value, _ []string) backend.Reply { return count(len(v.set)) },
	backend.SScan:     onePage(setMembers),
	backend.ZScore: func(v *value, args []string) backend.Reply {
		score, ok := v.zset.scores[args[0]]
		return optional(scoreValue(score), ok)
	},
	backend.ZRank:            rank(false),
	backend.ZRevRank:         rank(true),
	backend.ZCard:            func(v *value, _ []string) backend.Reply { return count(len(v.zset.scores)) },
	backend.ZRange:           rangeByRank(false),
	backend.ZRevRange:        rangeByRank(true),
	backend.ZRangeByScore:    rangeByBounds(byScore, false, true),
	backend.ZRevRangeByScore: rangeByBounds(byScore, true, true),
	backend.ZRangeByLex:      rangeByBounds(byBytes, false, false),
	backend.ZRevRangeByLex:   rangeByBounds(byBytes, true, false),

	backend.XRange:    xRange,
	backend.XRevRange: xRevRange,
	backend.XLen:      func(v *value, _ []string) backend.Reply { return count(len(v.stream.entries)) },
	backend.XLastID:   xLastID,
}

func optional(v backend.Value, present bool) backend.Reply {
	if !present {
		return backend.Reply{{}}
	}
	return backend.Reply{v}
}

func hashPairs(v *value, _ []string) backend.Reply {
	reply := make(backend.Reply, 0, 2*len(v.hash))
	for field, text := range v.hash {
		reply = append(reply, backend.Text(field), backend.Text(text))
	}
	return reply
}

func setMembers(v *value, _ []string) backend.Reply { return texts(slices.Collect(maps.Keys(v.set))) }

// onePage makes a scan that returns everything at once, as Redis does for a small key.
func onePage(all reader) reader {
	return func(v *value, _ []string) backend.Reply { return append(count(0), all(v, nil)...) }
}

// span turns an inclusive range, whose ends may count from the back, into slice bounds.
func span(args []string, length int) (from, to int64) {
	n := int64(length)
	from, to = intArg(args[0]), intArg(args[1])
	if from < 0 {
		from = max(from+n, 0)
	}
	if to < 0 {
		to += n
	}
	to = min(to, n-1)
	if from > to {
		return 0, 0
	}
	return from, to + 1
}

func rank(reverse bool) reader {
	return func(v *value, args []string) backend.Reply {
		i, ok := v.zset.rank(args[0])
		if reverse {
			i = len(v.zset.scores) - 1 - i
		}
		return optional(backend.Int(int64(i)), ok)
	}
}

func rangeByRank(reverse bool) reader {
	return func(v *value, args []string) backend.Reply {
		from, to := span(args, len(v.zset.scores))
		return listing(v.zset.sorted(), from, to-from, reverse, true)
	}
}

func rangeByBounds(compare func(scored, string) int, reverse, withScores bool) reader {
	return func(v *value, args []string) backend.Reply {
		low, high := args[0], args[1]
		if reverse {
			low, high = high, low
		}
		return listing(v.zset.within(low, high, compare), intArg(args[2]), intArg(args[3]), reverse, withScores)
	}
}
