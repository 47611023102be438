package keyspace

import (
	"maps"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

// value is the content of a key. A missing key is a value of TypeNone, which reads as empty.
type value struct {
	typ  backend.KeyType
	text string
	hash map[string]string
	list []string
	set  map[string]bool
	zset sortedSet

	stream stream

	key      string
	deadline int64
	queued   int // position in the expiry queue, while there is a deadline
}

// lookup returns the value that op works on.
func (k *Keyspace) lookup(op backend.Op) (*value, error) {
	v, ok := k.keys[op.Key]
	if !ok {
		return &value{typ: backend.TypeNone, key: op.Key}, nil
	}
	if needed := op.Kind.KeyType(); needed != "" && needed != v.typ {
		return nil, &backend.TypeError{Key: op.Key, Want: needed}
	}
	return v, nil
}

// entry returns a copy of the value.
func (v *value) entry() backend.Entry {
	e := backend.Entry{
		Type: v.typ, String: v.text, Hash: maps.Clone(v.hash), List: slices.Clone(v.list),
		Set: slices.Sorted(maps.Keys(v.set)), ZSet: maps.Clone(v.zset.scores), Deadline: v.deadline,
	}
	v.stream.dump(&e)
	return e
}

func (v *value) empty() bool {
	return v.typ != backend.TypeString && !v.stream.exists() && len(v.hash)+len(v.list)+len(v.set)+len(v.zset.scores) == 0
}

// integer reads the value as Redis reads a counter.
func (v *value) integer() (int64, error) {
	if v.typ == backend.TypeNone {
		return 0, nil
	}
	n, ok := parseInt(v.text)
	if !ok {
		return 0, backend.ErrBadNumber
	}
	return n, nil
}

func parseInt(s string) (int64, bool) {
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == s
}

// intArg and floatArg read arguments that Validate has accepted.
func intArg(s string) int64 {
	n, _ := parseInt(s)
	return n
}

func floatArg(s string) float64 {
	f, _ := strconv.ParseFloat(s, 64)
	return f
}

func count(n int) backend.Reply { return backend.Reply{backend.Int(int64(n))} }

func flag(set bool) backend.Reply {
	if set {
		return count(1)
	}
	return count(0)
}

func texts(list []string) backend.Reply {
	reply := make(backend.Reply, len(list))
	for i, s := range list {
		reply[i] = backend.Text(s)
	}
	return reply
}
