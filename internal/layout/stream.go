package layout

import (
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/streamid"
)

// Redis records neither that a stream was trimmed, nor that its key was removed and made again. So the meta hash has
// two fields for each stream, which are named by a prefix and the stream's ManifestName.
const (
	// lifePrefix starts the field with the token of the write that gave the stream its place.
	lifePrefix = "s:"
	// trimPrefix starts the field with the id of the last entry that the stream's limit has dropped.
	trimPrefix = "t:"
)

// StreamLife returns the field of the meta hash that tells a stream from an earlier one with the same key.
func StreamLife(root, key string) string {
	name, _ := ManifestName(root, key)
	return lifePrefix + name
}

// StreamTrim returns the field of the meta hash that says how far a stream's limit has cut it.
func StreamTrim(root, key string) string {
	name, _ := ManifestName(root, key)
	return trimPrefix + name
}

// StreamOfField reverses StreamLife and StreamTrim. ok is false for any other field of the meta hash.
func StreamOfField(root, field string) (key string, ok bool) {
	for _, prefix := range []string{lifePrefix, trimPrefix} {
		if name, ok := strings.CutPrefix(field, prefix); ok {
			return KeyNamed(root, name), true
		}
	}
	return "", false
}

// ReadStreamTrim returns the op that reads the field StreamTrim.
func ReadStreamTrim(root, key string) backend.Op {
	return Op(backend.HMGet, MetaKey(root), StreamTrim(root, key))
}

// StreamChanges holds the keys of the streams whose places a write makes or removes.
type StreamChanges struct {
	// New streams come with their owner, and Added ones get a marker in an owner that was stored without.
	New, Added, Removed []string
}

// AppendOps appends the ops that record the changes in the meta hash, for the write with that token.
func (c StreamChanges) AppendOps(ops []backend.Op, root, token string) []backend.Op {
	if len(c.New) > 0 {
		ops = append(ops, BeginStreams(root, token, c.New))
	}
	if len(c.Added) > 0 {
		ops = append(ops, BeginStreams(root, addedSign+token, c.Added))
	}
	if len(c.Removed) > 0 {
		ops = append(ops, EndStreams(root, c.Removed))
	}
	return ops
}

// addedSign starts the life of a stream that is younger than its owner.
const addedSign = "+"

// ContinuesLife reports whether a stream with the life now can be the one that had the life before, which is "" for a
// stream with no marker yet.
func ContinuesLife(before, now string) bool {
	return now == before || before == "" && strings.HasPrefix(now, addedSign)
}

// BeginStreams returns the op that gives a new life to the streams with those keys.
func BeginStreams(root, token string, keys []string) backend.Op {
	op := Op(backend.HSet, MetaKey(root))
	for _, key := range keys {
		op.Args = append(op.Args, StreamLife(root, key), token)
	}
	return op
}

// EndStreams returns the op that removes what the meta hash has of the streams with those keys.
func EndStreams(root string, keys []string) backend.Op {
	op := Op(backend.HDel, MetaKey(root))
	for _, key := range keys {
		op.Args = append(op.Args, StreamLife(root, key), StreamTrim(root, key))
	}
	return op
}

// CapStream returns the op that keeps the newest limit entries of a stream, and records the last one that it drops.
func CapStream(root, key string, limit int) backend.Op {
	name, _ := ManifestName(root, key)
	return Op(backend.XCap, MetaKey(root), metaName, name, trimPrefix+name, strconv.Itoa(limit))
}

// ReadAfter returns the op that reads the oldest count entries of a stream whose ids are greater than the given one.
func ReadAfter(key string, id streamid.ID, count int) backend.Op {
	from, found := id.Next()
	to := streamid.Max
	if !found {
		to = streamid.ID{}
	}
	return Op(backend.XRange, key, from.String(), to.String(), strconv.Itoa(count))
}

// ReadBackFrom returns the op that reads the newest count entries of a stream whose ids are at most the given one.
func ReadBackFrom(key string, id streamid.ID, count int) backend.Op {
	return Op(backend.XRevRange, key, id.String(), streamid.ID{}.String(), strconv.Itoa(count))
}

// StreamKinds lists the ops that a repository needs if its model has a stream.
func StreamKinds() []backend.Kind {
	return []backend.Kind{backend.XRange, backend.XRevRange, backend.XLen, backend.XAdd, backend.XPut, backend.XDel, backend.XTrim, backend.XCap}
}
