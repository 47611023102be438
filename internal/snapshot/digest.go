package snapshot

import (
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

// ReadBack returns the reply that reading all of a key would give, if op had written it from nothing.
func ReadBack(op backend.Op) backend.Reply {
	reply := make(backend.Reply, len(op.Args))
	for i := range reply {
		if op.Kind == backend.ZAdd {
			// The op has each score before its member, and a reply has it after.
			reply[i] = backend.Text(op.Args[i^1])
		} else {
			reply[i] = backend.Text(op.Args[i])
		}
	}
	return reply
}

// Digest returns the digest of a key of the given type that holds the data of the replies, one after another.
func Digest(keyType backend.KeyType, replies ...backend.Reply) string {
	all := slices.DeleteFunc(slices.Concat(replies...), func(v backend.Value) bool { return !v.Present })
	if len(all) == 0 {
		return backend.Entry{Type: backend.TypeNone}.Digest()
	}
	entry := backend.Entry{Type: keyType}
	switch keyType {
	case backend.TypeList:
		entry.List = Texts(all)
	case backend.TypeSet:
		entry.Set = slices.Compact(slices.Sorted(slices.Values(Texts(all))))
	case backend.TypeHash:
		entry.Hash = make(map[string]string, len(all)/2)
		for pair := range slices.Chunk(all, 2) {
			entry.Hash[pair[0].Text] = pair[1].Text
		}
	case backend.TypeZSet:
		entry.ZSet = make(map[string]float64, len(all)/2)
		for pair := range slices.Chunk(all, 2) {
			entry.ZSet[pair[0].Text], _ = strconv.ParseFloat(pair[1].Text, 64)
		}
	default:
		entry.String = all[0].Text
	}
	return entry.Digest()
}

// Texts returns the text of each value of a reply.
func Texts(reply backend.Reply) []string {
	texts := make([]string, len(reply))
	for i, value := range reply {
		texts[i] = value.Text
	}
	return texts
}
