package layout

import (
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
)

// A new deadline goes on every key of an object, also on those beneath items that this struct takes for leaves. Finding
// them takes a look through each such list, so for long lists the meta hash remembers the result:
//
//   - Look is a rev, followed by a tag that says which lists the struct takes for leaves. The look counts only at that
//     rev. A write with the same tag that stores no marker in a leaf moves it along, and any other write voids it.
//   - Found is a token while the look is under way, and then a JSON array with the name of each key beneath the leaves.

// ShortLook bounds the looks that are too quick to be worth remembering: in those, the number of lists times the length
// of the longest leaf is at most this.
const ShortLook = 1000

// maxFound is the longest Found that is stored, since each fetch reads it.
const maxFound = 4096

// LookCounts reports whether a look with that tag, finished or not, counts at the present rev.
func (m Meta) LookCounts(tag string) bool { return m.Rev != "" && m.Found != "" && m.Look == m.Rev+tag }

// FoundKeys returns the keys that a look with that tag has found. ok is false unless one is finished, and counts.
func (m Meta) FoundKeys(root, tag string) (keys []string, ok bool) {
	if !m.LookCounts(tag) {
		return nil, false
	}
	names, err := codec.Elements(m.Found)
	for _, quoted := range names {
		name, _ := codec.Unquote(quoted)
		key := KeyNamed(root, name)
		if _, isPlace := ManifestName(root, key); !isPlace {
			return nil, false
		}
		keys = append(keys, key)
	}
	return keys, err == nil
}

// SpellFound returns the value of Found for some keys. ok is false if they are too many to remember.
func SpellFound(root string, keys []string) (text string, ok bool) {
	var names []string
	for _, key := range keys[:min(len(keys), maxFound)] {
		name, _ := ManifestName(root, key)
		names = append(names, codec.Quote(name))
	}
	text = codec.Array(names)
	return text, len(text) <= maxFound
}

// FollowLook returns the op that moves a look that counts along to a new rev. It comes before the op that sets the rev.
func FollowLook(root, tag, rev string) backend.Op {
	return Op(backend.HFollow, MetaKey(root), Look, Rev, tag, rev)
}

// QuotedMarker reads a JSON string that was cut out of the document at key. ok says that it is the marker of a key
// beneath that document. Without the document there is no telling whether the string stands at that key's place.
func QuotedMarker(key, quoted string) (place Place, ok bool) {
	text, _ := codec.Unquote(quoted)
	rest, beneath := strings.CutPrefix(text, key+":")
	// A segment has no space in it.
	rel, _, _ := strings.Cut(rest, " ")
	for segment := range strings.SplitSeq(rel, ":") {
		if _, valid := Unescape(segment); !valid || segment == "" {
			return Place{}, false
		}
	}
	place.Key = key + ":" + rel
	place.Kind, ok = ParseMarker(text, place.Key)
	return place, ok && beneath
}
