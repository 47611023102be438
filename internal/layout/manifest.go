package layout

import (
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

// Under WithEviction the meta hash has a manifest: a field for each key of the object that exists. A key that is listed
// and missing has been evicted, and its object is lost. The manifest counts only while the field Manifest equals Rev,
// so a writer that does not keep it up voids it by changing the rev.

const (
	listedPrefix = "k:"
	// entryList repeats the fields that record index entries, while the manifest counts or EntriesAt is the rev. A reader
	// then needs no HGetAll, whose cost would grow with the manifest, and with the number of streams.
	entryList = "entries"
)

// ManifestCounts reports whether the manifest counts.
func (m Meta) ManifestCounts() bool { return m.Rev != "" && m.Manifest == m.Rev }

// ListsEntries reports whether ParseMetaFields finds the index entries.
func (m Meta) ListsEntries() bool { return m.ManifestCounts() || m.Rev != "" && m.EntriesAt == m.Rev }

// ManifestName returns the name under which a manifest lists a key. ok is false unless that is the key of a place.
func ManifestName(root, key string) (name string, ok bool) {
	rest, ok := strings.CutPrefix(key, root)
	if !ok || len(rest) < 2 || rest[0] != ':' || rest[1] == ':' {
		return "", false
	}
	return rest[1:], true
}

// ListedField returns the field of the meta hash that lists a name.
func ListedField(name string) string { return listedPrefix + name }

// KeyNamed reverses ManifestName.
func KeyNamed(root, name string) string { return root + ":" + name }

// ListedKeys returns the keys that some fields and values of a meta hash list.
func ListedKeys(root string, meta backend.Reply) (keys []string) {
	for pair := range slices.Chunk(meta, 2) {
		if name, ok := strings.CutPrefix(pair[0].Text, listedPrefix); ok && name != "" && name[0] != ':' {
			keys = append(keys, KeyNamed(root, name))
		}
	}
	return keys
}

// OnManifest returns an Intact or an Enlist for those of the keys that belong to a place of the object.
func OnManifest(kind backend.Kind, root string, keys []string) backend.Op {
	op, seen := Op(kind, MetaKey(root), metaName), map[string]bool{}
	for _, key := range keys {
		if name, ok := ManifestName(root, key); ok && !seen[name] {
			op.Args, seen[name] = append(op.Args, name), true
		}
	}
	return op
}

// ReadListed returns the op whose reply has a value for each of the keys of some places, present if that is listed.
func ReadListed(root string, keys []string) backend.Op {
	return Op(backend.HMGet, MetaKey(root), listedFields(root, keys)...)
}

// listedFields returns the field of the meta hash for each of the keys.
func listedFields(root string, keys []string) (fields []string) {
	for _, key := range keys {
		name, _ := ManifestName(root, key)
		fields = append(fields, ListedField(name))
	}
	return fields
}

// AddToManifest returns the op that lists the keys of some places, whether they exist or not.
func AddToManifest(root string, keys []string) backend.Op {
	op := Op(backend.HSet, MetaKey(root))
	for _, field := range listedFields(root, keys) {
		op.Args = append(op.Args, field, "1")
	}
	return op
}

// DropFromManifest returns the op that takes the keys of some places off the list.
func DropFromManifest(root string, keys []string) backend.Op {
	return Op(backend.HDel, MetaKey(root), listedFields(root, keys)...)
}

// KeysOf returns the key of each op.
func KeysOf(plan ...[]backend.Op) (keys []string) {
	for _, ops := range plan {
		for _, op := range ops {
			keys = append(keys, op.Key)
		}
	}
	return keys
}

// metaFields is all of a meta hash that ReadMetaFields reads.
var metaFields = []string{Rev, Revs, Next, Fence, Deleted, Manifest, entryList, Look, Found, EntriesAt}

// ReadMetaFields returns the op that reads a meta hash without its manifest, and without what it has of streams.
func ReadMetaFields(root string) backend.Op { return Op(backend.HMGet, MetaKey(root), metaFields...) }

// ParseMetaFields reads the reply to ReadMetaFields. The result has no Entries unless it ListsEntries.
func ParseMetaFields(values backend.Reply) Meta {
	if len(values) != len(metaFields) {
		// It is the type of a key that is no hash.
		return Meta{}
	}
	m := ParseMeta(Pairs(metaFields, values))
	if list := values[slices.Index(metaFields, entryList)].Text; m.ListsEntries() && list != "" {
		for pair := range slices.Chunk(strings.Split(list, "\x00"), 2) {
			if entry, ok := parseEntryField(pair[0], pair[len(pair)-1]); ok {
				m.Entries = append(m.Entries, entry)
			}
		}
	}
	return m
}

// ListEntries returns the op that records, for ParseMetaFields, all the index entries of an object.
func ListEntries(root string, entries []Entry) backend.Op {
	var words []string
	for _, e := range entries {
		words = append(words, e.Field(), e.Token)
	}
	return Op(backend.HSet, MetaKey(root), entryList, strings.Join(words, "\x00"))
}

// ForgetAllButKeys returns the op that leaves of a meta hash just the keys that it lists, and a tombstone.
func (m Meta) ForgetAllButKeys(root string) backend.Op {
	op := Op(backend.HDel, MetaKey(root), Rev, Revs, Next, Fence, Manifest, entryList, Look, Found, EntriesAt)
	for _, e := range m.Entries {
		op.Args = append(op.Args, e.Field())
	}
	return op
}

// Pairs turns the reply to HMGet into the form of the reply to HGetAll.
func Pairs(fields []string, values backend.Reply) backend.Reply {
	var reply backend.Reply
	for i, value := range values {
		if value.Present {
			reply = append(reply, backend.Text(fields[i]), value)
		}
	}
	return reply
}
