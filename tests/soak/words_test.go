package soak_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file spells the content of a place. An entry with a key, as in a Map, is the word "key=value".

func join(words []string) string { return strings.Join(words, " ") }

func sorted(words []string) string { return join(slices.Sorted(slices.Values(words))) }

func appended(content string, words ...string) string {
	return join(append(strings.Fields(content), words...))
}

func length(content string) int { return len(strings.Fields(content)) }

func entry[V any](key string, value V) string { return fmt.Sprintf("%s=%v", key, value) }

func keyOf(word string) string {
	key, _, _ := strings.Cut(word, "=")
	return key
}

// lookup returns the value of a key, and whether the key is there. A word without a value is its own key.
func lookup(content, key string) (string, bool) {
	for word := range strings.FieldsSeq(content) {
		if k, value, _ := strings.Cut(word, "="); k == key {
			return value, true
		}
	}
	return "", false
}

// put replaces the word that has the same key, or else adds the word at the end.
func put(content, word string) string {
	words := strings.Fields(content)
	i := slices.IndexFunc(words, func(w string) bool { return keyOf(w) == keyOf(word) })
	if i < 0 {
		return appended(content, word)
	}
	words[i] = word
	return join(words)
}

func putSorted(content, word string) string { return sorted(strings.Fields(put(content, word))) }

func without(content, key string) string {
	return join(slices.DeleteFunc(strings.Fields(content), func(w string) bool { return keyOf(w) == key }))
}

// spellNumber spells 0 as nothing, since that is what an empty counter reads as.
func spellNumber(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func number(content string) int64 {
	n, _ := strconv.ParseInt(content, 10, 64)
	return n
}
