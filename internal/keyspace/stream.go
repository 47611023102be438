package keyspace

import (
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/streamid"
)

// stream is the content of a stream key. The zero value is a missing one.
type stream struct {
	// entries is in the order of their ids.
	entries []streamEntry
	// last is the greatest id that the stream has ever had.
	last streamid.ID
}

type streamEntry struct {
	id    streamid.ID
	value string
}

func (s *stream) exists() bool { return s.last != streamid.ID{} }

// find returns the position of the first entry whose id is at least the given one, and whether it is that one.
func (s *stream) find(id string) (position int, found bool) {
	return slices.BinarySearchFunc(s.entries, streamid.Of(id), func(e streamEntry, id streamid.ID) int { return e.id.Compare(id) })
}

// between returns the entries from one id to another, both included.
func (s *stream) between(low, high string) []streamEntry {
	from, _ := s.find(low)
	to, found := s.find(high)
	if found {
		to++
	}
	return s.entries[from:max(from, to)]
}

func (s *stream) add(id streamid.ID, value string) {
	s.entries, s.last = append(s.entries, streamEntry{id, value}), id
}

func (s *stream) dropOldest(n int) {
	clear(s.entries[:n])
	s.entries = s.entries[n:]
}

// dump fills the fields that an Entry has for a stream.
func (s *stream) dump(to *backend.Entry) {
	if s.exists() {
		to.LastID = s.last.String()
	}
	for _, e := range s.entries {
		to.Stream = append(to.Stream, backend.StreamEntry{ID: e.id.String(), Value: e.value})
	}
}

func xRange(v *value, args []string) backend.Reply {
	entries := v.stream.between(args[0], args[1])
	return streamReply(entries[:min(int64(len(entries)), intArg(args[2]))])
}

func xRevRange(v *value, args []string) backend.Reply {
	entries := v.stream.between(args[1], args[0])
	newest := slices.Clone(entries[max(int64(len(entries))-intArg(args[2]), 0):])
	slices.Reverse(newest)
	return streamReply(newest)
}

func streamReply(entries []streamEntry) backend.Reply {
	reply := make(backend.Reply, 0, 2*len(entries))
	for _, e := range entries {
		reply = append(reply, backend.Text(e.id.String()), backend.Text(e.value))
	}
	return reply
}

func xLastID(v *value, _ []string) backend.Reply {
	return optional(backend.Text(v.stream.last.String()), v.stream.exists())
}

// withTime puts the clock's reading before the arguments of an op.
func withTime(k *Keyspace, op backend.Op) []string {
	return append([]string{strconv.FormatInt(k.now(), 10) + "-0"}, op.Args...)
}

// xAdd takes the arguments that withTime gives.
func xAdd(v *value, args []string) backend.Reply {
	now := streamid.Of(args[0])
	for _, value := range args[1:] {
		id, _ := v.stream.last.Next()
		if now.Compare(id) > 0 {
			id = now
		}
		v.stream.add(id, value)
	}
	return xLastID(v, nil)
}

func xPut(v *value, args []string) backend.Reply {
	for pair := range slices.Chunk(args, 2) {
		if id := streamid.Of(pair[0]); id.Compare(v.stream.last) > 0 {
			v.stream.add(id, pair[1])
		}
	}
	return nil
}

func xDel(v *value, ids []string) backend.Reply {
	// Entries are mostly deleted from the old end, so the gaps are closed from there.
	doomed, end := map[int]bool{}, 0
	for _, id := range ids {
		if position, found := v.stream.find(id); found {
			doomed[position], end = true, max(end, position+1)
		}
	}
	for from, to := end-1, end-1; from >= 0; from-- {
		if !doomed[from] {
			v.stream.entries[to] = v.stream.entries[from]
			to--
		}
	}
	v.stream.dropOldest(len(doomed))
	return count(len(doomed))
}

func xTrim(v *value, args []string) backend.Reply {
	n, _ := v.stream.find(args[0])
	v.stream.dropOldest(n)
	return count(n)
}

// capStream trims the stream that an XCap names. It returns the field and the value to store, if it has dropped an entry.
func capStream(k *Keyspace, op backend.Op) []string {
	v, field, limit := k.keys[KeysOf(op)[1]], op.Args[2], intArg(op.Args[3])
	if v == nil || int64(len(v.stream.entries)) <= limit {
		return nil
	}
	excess := len(v.stream.entries) - int(limit)
	lastDropped := v.stream.entries[excess-1].id
	v.stream.dropOldest(excess)
	return []string{field, lastDropped.String()}
}
