// Package layout spells stored format 1: keys, markers, item envelopes and the fields of an object's meta hash.
// docs/layout.md describes the format.
package layout

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/automap/automap/internal/fault"
)

// Collection names the keys of one repository's objects.
type Collection struct {
	base string
	tags HashTags
}

// HashTags says which part of an id is put in braces in its keys. A cluster keeps the keys with one such tag in one slot.
type HashTags struct {
	On bool
	// Before, if it is not empty, ends the tag where the id first has this text. Otherwise the tag is the whole id.
	Before string
}

// NewCollection checks the parts that go before each id.
func NewCollection(prefix, name string, tags HashTags) (Collection, error) {
	switch {
	case name == "":
		return Collection{}, fault.New(fault.ErrInvalid, "the collection's name is empty: give it one with WithName")
	case strings.ContainsAny(prefix, "{}"):
		return Collection{}, fault.New(fault.ErrInvalid, "the prefix %q has a brace, which Redis Cluster reads as a hash tag", prefix)
	case !utf8.ValidString(prefix) || !utf8.ValidString(name):
		return Collection{}, fault.New(fault.ErrInvalid, "the prefix or the name is not valid UTF-8")
	case !utf8.ValidString(tags.Before):
		return Collection{}, fault.New(fault.ErrInvalid, "the separator that ends a hash tag is not valid UTF-8")
	}
	return Collection{prefix + Escape(name) + ":", tags}, nil
}

// Base is what every key of the collection starts with.
func (c Collection) Base() string { return c.base }

// Root returns the key of an object's root document.
func (c Collection) Root(id string) string {
	if !c.tags.On {
		return c.base + Escape(id)
	}
	tag := c.Tag(id)
	return c.base + "{" + Escape(tag) + "}" + Escape(id[len(tag):])
}

// HashTags returns which part of an id is put in braces.
func (c Collection) HashTags() HashTags { return c.tags }

// Tag returns the part of an id that decides its slot, if the collection has hash tags.
func (c Collection) Tag(id string) string {
	if c.tags.Before == "" {
		return id
	}
	tag, _, _ := strings.Cut(id, c.tags.Before)
	return tag
}

// CheckID refuses what cannot be the id of an object in the collection.
func (c Collection) CheckID(id string) error {
	if err := CheckID(id); err != nil || c.Tag(id) != "" {
		return err
	}
	// A cluster ignores empty braces, and would part the object's keys.
	return fault.New(fault.ErrInvalid, "the id starts with %q, so its hash tag is empty: put a name before that", fault.Safe(c.tags.Before))
}

// Owner returns the id of the object that a key belongs to, and what follows that object's root key.
func (c Collection) Owner(key string) (id, rest string, ok bool) {
	tail, ok := strings.CutPrefix(key, c.base)
	if !ok {
		return "", "", false
	}
	segment, _, _ := strings.Cut(tail, ":")
	rest = tail[len(segment):]
	if c.tags.On {
		segment = strings.Replace(strings.TrimPrefix(segment, "{"), "}", "", 1)
	}
	id, ok = Unescape(segment)
	if !ok || c.CheckID(id) != nil || c.Root(id)+rest != key {
		return "", "", false
	}
	return id, rest, true
}

// Index returns the key of the sorted set that holds the index with that name.
func (c Collection) Index(name string) string { return c.base + ":index:" + Escape(name) }

// Registry returns the key of the hash that says which indexes are complete.
func (c Collection) Registry() string { return c.base + ":indexes" }

// Unbuilt is the registry's value for an index that may lack objects. For a complete one it is the signature.
const Unbuilt = "pending"

// Child returns the key one segment below key.
func Child(key, name string) string { return key + ":" + Escape(name) }

// Path returns the JSON names and item ids that lead from a root to a key beneath it.
func Path(root, key string) []string {
	path := strings.Split(key[len(root)+1:], ":")
	for i, segment := range path {
		path[i], _ = Unescape(segment)
	}
	return path
}

// Lease returns the key that a writer holds while its index entries are pending.
func Lease(root, token string) string { return root + "::w:" + Escape(token) }

// LoadLease returns the key that FetchOrCreate holds while it loads an object.
func LoadLease(root string) string { return Lease(root, "load") }

// DeadlineLease returns the key that a writer holds while it moves an object's deadline in steps.
func DeadlineLease(root string) string { return Lease(root, "deadline") }

// IsClaimLease reports whether what follows a root key makes it a Lease that is named by the token of a write.
func IsClaimLease(rest string) bool {
	token, ok := strings.CutPrefix(rest, Lease("", ""))
	return ok && len(token) == TokenSize
}

// CheckID refuses what cannot be the id of an object or an item.
func CheckID(id string) error {
	switch {
	case id == "":
		return fault.New(fault.ErrInvalid, "the id is empty")
	case len(id) > fault.MaxID:
		return fault.New(fault.ErrTooLarge, "an id has %d bytes, and the limit is %d", len(id), fault.MaxID)
	case !utf8.ValidString(id):
		return fault.New(fault.ErrInvalid, "the id is not valid UTF-8")
	}
	return nil
}

func reserved(c byte) bool {
	return c <= ' ' || c == 0x7f || c == '%' || c == ':' || c == '{' || c == '}'
}

// Escape turns text into one segment of a key.
func Escape(text string) string {
	first := 0
	for first < len(text) && !reserved(text[first]) {
		first++
	}
	if first == len(text) {
		return text
	}
	const hex = "0123456789ABCDEF"
	out := append(make([]byte, 0, len(text)+8), text[:first]...)
	for _, c := range []byte(text[first:]) {
		if reserved(c) {
			out = append(out, '%', hex[c>>4], hex[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// Unescape reverses Escape. It fails for a segment that Escape does not write.
func Unescape(segment string) (string, bool) {
	text, err := url.PathUnescape(segment)
	return text, err == nil && Escape(text) == segment
}
