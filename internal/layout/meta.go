package layout

import (
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

// MetaKey returns the key of an object's bookkeeping hash.
func MetaKey(root string) string { return root + ":" + metaName }

// metaName is what follows the root key and a colon in the key of the meta hash.
const metaName = ":meta"

// The fields of the meta hash.
const (
	// Rev is the token of the last change.
	Rev = "rev"
	// Revs holds the last History tokens, newest first, with nothing between them.
	Revs = "revs"
	// Next is greater than the i of every item in the object.
	Next = "next"
	// Fence changes to rule out writes in flight that are guarded by content and not by Rev.
	Fence = "fence"
	// Deleted holds a token and the root document while a Delete is removing the keys beneath it.
	Deleted = "deleted"
	// Manifest holds the rev at which the manifest counts. See manifest.go.
	Manifest = "manifest"
	// EntriesAt holds the rev at which the list of index entries counts without a manifest. See manifest.go.
	EntriesAt = "entriesAt"
	// Look and Found remember a look through long lists. See look.go.
	Look, Found = "look", "found"
	// entryPrefix starts the fields that record index entries.
	entryPrefix = "ix:"
)

const (
	// TokenSize is the length of a rev.
	TokenSize = 16
	// History is the number of revs remembered.
	History = 16
	// UnknownNext stands in for Next in an object that another program wrote, whose lists may be of any length.
	UnknownNext = 1 << 32
)

// Meta is the content of a meta hash.
type Meta struct {
	Rev, Revs, Fence, Deleted, Manifest string
	Look, Found, EntriesAt              string
	Next                                int64
	Entries                             []Entry
	// blank lists the fields that exist with an empty value, which automap never writes.
	blank []string
}

// ParseMeta reads the reply to HGetAll. It ignores fields that it does not know.
func ParseMeta(reply backend.Reply) Meta {
	var m Meta
	for i := 0; i+1 < len(reply); i += 2 {
		value := reply[i+1].Text
		if value == "" {
			m.blank = append(m.blank, reply[i].Text)
		}
		switch field := reply[i].Text; field {
		case Rev:
			// A rev outlives the reply, whose strings may share one buffer.
			m.Rev = strings.Clone(value)
		case Revs:
			m.Revs = value
		case Fence:
			m.Fence = value
		case Deleted:
			m.Deleted = value
		case Manifest:
			m.Manifest = value
		case EntriesAt:
			m.EntriesAt = value
		case Look:
			m.Look = value
		case Found:
			m.Found = value
		case Next:
			var ok bool
			if m.Next, ok = ParseInt(value); !ok || m.Next < 0 || m.Next > maxOrder {
				m.Next = UnknownNext
			}
		default:
			if entry, ok := parseEntryField(field, value); ok {
				m.Entries = append(m.Entries, entry)
			}
		}
	}
	return m
}

// SameObject returns the guard that the object has not been deleted since its meta hash was read. It also fails once
// History writes have followed.
func (m Meta) SameObject(root string) backend.Op {
	if !m.Remembers(m.Rev) {
		return m.Unchanged(root, Rev)
	}
	return Op(backend.HContains, MetaKey(root), Revs, m.Rev)
}

// Remembers reports whether token is among the last revs.
func (m Meta) Remembers(token string) bool {
	for i := 0; i+TokenSize <= len(m.Revs); i += TokenSize {
		if m.Revs[i:i+TokenSize] == token {
			return true
		}
	}
	return false
}

// NextOrder returns the first order number that no item of the object has.
func (m Meta) NextOrder() int64 {
	if m.Rev == "" {
		return UnknownNext
	}
	return m.Next
}

// Advance returns the meta hash after a write that gives it a new rev and the given NextOrder. It also returns the
// op that does so, which is right only under a guard on m.Rev.
func (m Meta) Advance(root, token string, next int64) (Meta, backend.Op) {
	m.Rev, m.Revs = token, token+m.Revs[:min(len(m.Revs), (History-1)*TokenSize)]
	args := append(make([]string, 0, 6), Rev, m.Rev, Revs, m.Revs)
	if next > m.Next {
		m.Next, args = next, append(args, Next, strconv.FormatInt(next, 10))
	}
	return m, backend.Op{Kind: backend.HSet, Key: MetaKey(root), Args: args}
}

// AdvanceUnguarded returns the ops that give a new rev in a write that the rev does not guard, so m may be out of date.
func (m Meta) AdvanceUnguarded(root, token string, next int64) []backend.Op {
	key := MetaKey(root)
	ops := []backend.Op{
		{Kind: backend.HSet, Key: key, Args: []string{Rev, token}},
		{Kind: backend.HPrepend, Key: key, Args: []string{Revs, token, strconv.Itoa(History * TokenSize)}},
	}
	if next > m.Next {
		ops = append(ops, backend.Op{Kind: backend.HMax, Key: key, Args: []string{Next, strconv.FormatInt(next, 10)}})
	}
	return ops
}

// A write that only adds markers leaves the object's meaning as it is, so it should make no Save conflict. Its rev
// shows that: it keeps the first lineage characters of the rev before, and counts up in the others.
const lineage = 12

// Successor returns the rev for a write that only adds markers, or "" if there is none left to count up to.
func (m Meta) Successor() string {
	const digits = "234567ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for at := TokenSize - 1; at >= lineage && len(m.Rev) == TokenSize; at-- {
		if digit := strings.IndexByte(digits[:len(digits)-1], m.Rev[at]); digit >= 0 {
			return m.Rev[:at] + digits[digit+1:digit+2] + strings.Repeat(digits[:1], TokenSize-1-at)
		}
	}
	return ""
}

// Precedes reports whether rev came from m.Rev by writes that only added markers, so that the object means the same.
func (m Meta) Precedes(rev string) bool {
	return len(m.Rev) == TokenSize && len(rev) == TokenSize && m.Rev < rev && m.Rev[:lineage] == rev[:lineage]
}

// Entomb returns the op that makes a tombstone of the root as it is when the op runs.
func Entomb(root, token string) backend.Op {
	return Op(backend.HSetFrom, MetaKey(root), ":"+metaName, "", Deleted, token)
}

// Exists returns the guard that an object's root is there.
func Exists(root string) backend.Op { return HasType(root, backend.TypeString) }

// HasType returns the guard that key has the given type.
func HasType(key string, t backend.KeyType) backend.Op {
	return Op(backend.HasType, key, string(t))
}

// MetaIs returns the guard that a field of the meta hash has the given value, or is absent if that is empty.
func MetaIs(root, field, value string) backend.Op {
	if value == "" {
		return backend.Op{Kind: backend.HAbsent, Key: MetaKey(root), Args: []string{field}}
	}
	return backend.Op{Kind: backend.HEquals, Key: MetaKey(root), Args: []string{field, value}}
}

// Unchanged returns the guard that Rev, Fence or Deleted is still as m has it.
func (m Meta) Unchanged(root, field string) backend.Op {
	value := m.Rev
	switch field {
	case Fence:
		value = m.Fence
	case Deleted:
		value = m.Deleted
	}
	if value == "" && slices.Contains(m.blank, field) {
		return backend.Op{Kind: backend.HEquals, Key: MetaKey(root), Args: []string{field, ""}}
	}
	return MetaIs(root, field, value)
}

// Entry says that an object is in an index under a value.
type Entry struct {
	// Index is the name of the index: see IndexName.
	Index string
	// Value is encoded so that byte order is value order. It holds no zero byte.
	Value string
	// Token is that of the write that made the entry.
	Token string
}

// WithoutToken returns the entry's index and value alone.
func (e Entry) WithoutToken() Entry { return Entry{Index: e.Index, Value: e.Value} }

// Field returns the field of the meta hash that records the entry. Its value is the token.
func (e Entry) Field() string { return entryPrefix + Escape(e.Index) + ":" + e.Value }

func parseEntryField(field, token string) (Entry, bool) {
	rest, isEntry := strings.CutPrefix(field, entryPrefix)
	name, value, hasValue := strings.Cut(rest, ":")
	index, ok := Unescape(name)
	return Entry{index, value, token}, isEntry && hasValue && ok
}

// Member returns the entry as a member of its index.
func (e Entry) Member(id string) string { return e.Value + "\x00" + Escape(id) + "\x00" + e.Token }

// An index of a collection under WithEviction has members that are no entries. Each starts with two zero bytes.
const (
	// Sentinel shows that the index has not been evicted since it was complete.
	Sentinel = notAnEntry + "complete"
	// BuildToken, followed by a token, shows the same since a Reindex began.
	BuildToken = notAnEntry + "build:"
	notAnEntry = "\x00\x00"
)

// IsSealMember reports whether a member of an index is its Sentinel or a BuildToken.
func IsSealMember(member string) bool {
	return member == Sentinel || strings.HasPrefix(member, BuildToken)
}

// ParseMember reverses Member.
func ParseMember(index, member string) (e Entry, id string, ok bool) {
	parts := strings.SplitN(member, "\x00", 4)
	if len(parts) != 3 {
		return Entry{}, "", false
	}
	id, ok = Unescape(parts[1])
	return Entry{index, parts[0], parts[2]}, id, ok && CheckID(id) == nil && parts[2] != ""
}
