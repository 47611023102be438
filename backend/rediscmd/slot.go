package rediscmd

import (
	"fmt"
	"strings"

	"github.com/automap/automap/backend"
)

// fenceSuffix makes the name of a key that is never written.
const fenceSuffix = "::\x00fence"

// slotKeys returns the keys that a script declares on a cluster, or an error if they do not share a slot.
//
// While a slot migrates, the server aborts a script that touches a key which it has just removed, and the key is
// lost. So a plan that revisits such a key also declares a missing one: the server then refuses the whole script
// with TRYAGAIN until the slot has moved.
func slotKeys(keys []string, revisits bool) ([]string, error) {
	first, tag := keys[0], hashTag(keys[0])
	for _, key := range keys[1:] {
		if hashTag(key) != tag {
			return nil, fmt.Errorf("%w: keys %q and %q do not share a hash tag, as one plan's keys must on a cluster",
				backend.ErrUnsupported, first, key)
		}
	}
	if !revisits {
		return keys, nil
	}
	// The fence begins as the first key does, so that the same ACL key pattern allows both.
	fence := first + "{" + tag + "}" + fenceSuffix
	if hashTag(fence) != tag {
		return nil, fmt.Errorf("%w: key %q needs a hash tag to be emptied and used again in one plan",
			backend.ErrUnsupported, first)
	}
	return append(keys, fence), nil
}

// hashTag returns the part of a key that decides its slot.
func hashTag(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}
