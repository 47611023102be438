package layout

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

// Element is one piece of a field's data, as stored text: an item, an entry, a member or a value.
type Element struct {
	// Name is the field of a hash, and Score that of a sorted set's member. Each is empty in other keys.
	Name, Value, Score string
}

// Stride is the number of values that one element takes, in a reply and in the arguments of Add.
func (k Kind) Stride() int {
	if kinds[k].named || kinds[k].scored {
		return 2
	}
	return 1
}

// ElementAt returns element i of a reply that has the form of the reply to ReadAll.
func (k Kind) ElementAt(reply backend.Reply, i int) Element {
	switch {
	case kinds[k].named:
		return Element{Name: reply[2*i].Text, Value: reply[2*i+1].Text}
	case kinds[k].scored:
		return Element{Value: reply[2*i].Text, Score: reply[2*i+1].Text}
	}
	return Element{Value: reply[i].Text}
}

// Elements returns all the elements of such a reply.
func (k Kind) Elements(reply backend.Reply) (elements []Element) {
	for i := 0; i < len(reply)/k.Stride() && reply[i*k.Stride()].Present; i++ {
		elements = append(elements, k.ElementAt(reply, i))
	}
	return elements
}

// AppendArgs appends the arguments with which Add stores an element. The value comes last.
func (k Kind) AppendArgs(args []string, e Element) []string {
	switch {
	case kinds[k].named:
		return append(args, e.Name, e.Value)
	case kinds[k].scored:
		return append(args, e.Score, e.Value)
	}
	return append(args, e.Value)
}

// Identity returns what no two elements of a key can share. ok is false if the key can hold an element twice.
func (k Kind) Identity(e Element) (identity string, ok bool) {
	if kinds[k].named {
		return e.Name, true
	}
	return e.Value, kinds[k].distinct
}

// Sorted puts a reply to ReadAll into the same order on every backend: by score, and then by Identity.
func (k Kind) Sorted(reply backend.Reply) backend.Reply {
	if !kinds[k].distinct {
		return reply
	}
	if k.Stride() == 1 {
		return slices.SortedFunc(slices.Values(reply), func(a, b backend.Value) int { return cmp.Compare(a.Text, b.Text) })
	}
	return slices.Concat(slices.SortedFunc(slices.Chunk(reply, 2), func(a, b backend.Reply) int {
		x, y := k.ElementAt(a, 0), k.ElementAt(b, 0)
		if k.Scored() {
			return cmp.Or(cmp.Compare(x.score(), y.score()), cmp.Compare(x.Value, y.Value))
		}
		return cmp.Compare(x.Name, y.Name)
	})...)
}

func (e Element) score() float64 {
	score, _ := strconv.ParseFloat(e.Score, 64)
	return score
}

// Digest returns what the guard HasDigest expects of a key that holds the data of the replies, one after another.
func (k Kind) Digest(replies ...backend.Reply) string {
	all := slices.DeleteFunc(slices.Concat(replies...), func(v backend.Value) bool { return !v.Present })
	if len(all) == 0 {
		return backend.Entry{Type: backend.TypeNone}.Digest()
	}
	entry := backend.Entry{Type: k.KeyType(), Hash: map[string]string{}, ZSet: map[string]float64{}}
	for i := range len(all) / k.Stride() {
		switch e := k.ElementAt(all, i); entry.Type {
		case backend.TypeList:
			entry.List = append(entry.List, e.Value)
		case backend.TypeSet:
			entry.Set = append(entry.Set, e.Value)
		case backend.TypeHash:
			entry.Hash[e.Name] = e.Value
		case backend.TypeZSet:
			entry.ZSet[e.Value] = e.score()
		default:
			entry.String = e.Value
		}
	}
	slices.Sort(entry.Set)
	entry.Set = slices.Compact(entry.Set)
	return entry.Digest()
}

// ReadBack returns the reply that ReadAll would give after an Add to an empty key.
func ReadBack(add backend.Op) backend.Reply {
	reply := make(backend.Reply, len(add.Args))
	for i, arg := range add.Args {
		if add.Kind == inSortedSet.add {
			// The op has each score before its member, and a reply has it after.
			i ^= 1
		}
		reply[i] = backend.Text(arg)
	}
	return reply
}
