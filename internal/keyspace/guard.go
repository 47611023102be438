package keyspace

import (
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

// check reports whether a guard holds, and what it saw.
func (k *Keyspace) check(op backend.Op) (bool, backend.Reply, error) {
	v, err := k.lookup(op)
	if err != nil {
		return false, nil, err
	}
	if op.Kind == backend.Outlives {
		return v.deadline == 0 || v.deadline-k.now() > intArg(op.Args[0]), nil, nil
	}
	if op.Kind == backend.Between {
		if _, err := v.integer(); err != nil {
			return false, nil, err
		}
	}
	holds, saw := guards[op.Kind](v, op.Args)
	return holds, saw, nil
}

var guards = map[backend.Kind]func(v *value, args []string) (bool, backend.Reply){
	backend.HasType: func(v *value, args []string) (bool, backend.Reply) {
		return string(v.typ) == args[0], backend.Reply{backend.Text(string(v.typ))}
	},
	backend.Equals: func(v *value, args []string) (bool, backend.Reply) {
		return v.typ != backend.TypeNone && v.text == args[0], nil
	},
	backend.Contains: func(v *value, args []string) (bool, backend.Reply) {
		return v.typ != backend.TypeNone && containsAny(v.text, args), nil
	},
	backend.Between: func(v *value, args []string) (bool, backend.Reply) {
		n, _ := v.integer()
		return intArg(args[0]) <= n && n <= intArg(args[1]), backend.Reply{backend.Int(n)}
	},
	backend.HEquals: func(v *value, args []string) (bool, backend.Reply) {
		for pair := range slices.Chunk(args, 2) {
			if text, ok := v.hash[pair[0]]; !ok || text != pair[1] {
				return false, backend.Reply{{Text: text, Present: ok}}
			}
		}
		return true, nil
	},
	backend.HAbsent: func(v *value, fields []string) (bool, backend.Reply) { return v.lacks("", fields), nil },
	backend.HLenIs: func(v *value, args []string) (bool, backend.Reply) {
		return int64(len(v.hash)) == intArg(args[0]), nil
	},
	backend.HContains: func(v *value, args []string) (bool, backend.Reply) {
		text, ok := v.hash[args[0]]
		return ok && containsAny(text, args[1:]), nil
	},
	backend.HLacks: func(v *value, args []string) (bool, backend.Reply) { return v.lacks(args[0], args[1:]), nil },
	backend.HAllLack: func(v *value, args []string) (bool, backend.Reply) {
		if int64(len(v.hash)) > intArg(args[1]) {
			return false, nil
		}
		for _, text := range v.hash {
			if strings.Contains(text, args[0]) {
				return false, nil
			}
		}
		return true, nil
	},
	backend.HasDigest: func(v *value, args []string) (bool, backend.Reply) { return v.entry().Digest() == args[0], nil },
	backend.ZOnly: func(v *value, args []string) (bool, backend.Reply) {
		allowed := slices.Sorted(slices.Values(args[2:]))
		for _, e := range v.zset.within(args[0], args[1], byBytes) {
			if _, ok := slices.BinarySearch(allowed, e.member); !ok {
				return false, backend.Reply{backend.Text(e.member)}
			}
		}
		return true, nil
	},
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (v *value) lacks(part string, fields []string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool {
		text, ok := v.hash[field]
		return ok && strings.Contains(text, part)
	})
}
