package soak_test

import (
	"slices"
	"strings"
)

// This file has the model of a stream. The content of its place is every value that it has had since its owner was
// made, in order. One that is no longer there has a mark.

const (
	// droppedMark follows a value that max= has dropped, and removedMark one that Delete or TrimThrough has removed.
	droppedMark = "=dropped"
	removedMark = "=removed"
)

func isStored(word string) bool { return word == keyOf(word) }

// storedIn returns the values that a stream still holds.
func storedIn(content string) []string {
	return slices.DeleteFunc(strings.Fields(content), func(word string) bool { return !isStored(word) })
}

// appendCapped adds values, and drops the oldest until limit are left. A limit of 0 is none.
func appendCapped(content string, values []string, limit int) string {
	content = appended(content, values...)
	if all := storedIn(content); limit > 0 && len(all) > limit {
		return marked(content, all[:len(all)-limit], droppedMark)
	}
	return content
}

// marked adds a mark to those of the values that are still stored.
func marked(content string, values []string, mark string) string {
	all := strings.Fields(content)
	for i, word := range all {
		if slices.Contains(values, word) {
			all[i] += mark
		}
	}
	return join(all)
}

// splitAfter returns the content up to and including a value, and the rest. The value "" is the start. found is
// false for a value that the stream has never had.
func splitAfter(content, value string) (through, rest string, found bool) {
	all := strings.Fields(content)
	i := slices.IndexFunc(all, func(word string) bool { return keyOf(word) == value })
	return join(all[:i+1]), join(all[i+1:]), i >= 0 || value == ""
}

func hasDropped(content string) bool { return strings.Contains(content, droppedMark) }

// givesPage reports whether After can give a page, where rest is the content that follows its cursor.
func givesPage(rest, cursor string, limit int, page []string) bool {
	all := storedIn(rest)
	return (cursor == "" || !hasDropped(rest)) && slices.Equal(page, all[:min(len(all), limit)])
}

// canUse reports whether a call can read or write a stream.
func (s *state) canUse(p place) bool { return s.has(p) && !s.hasLost(p) }

// mayMiss reports whether a call on a stream can be ErrNotFound, though its object exists.
func (s *state) mayMiss(p place) bool { return !s.has(p) || s.lost != 0 }

// lifeOf returns the token of the write that made a stream's owner.
func (s *state) lifeOf(p place) string {
	if isInThread(p) {
		return s.content[threadLife]
	}
	return s.content[rootLife]
}

// removeThread forgets the thread's streams. If one was evicted, a call that has noticed may still remove the object.
func (s *state) removeThread() {
	for _, p := range []place{threadFeed, threadRecent} {
		if s.hasLost(p) {
			s.lost = s.lost&^(1<<p) | 1<<stamp
		}
		s.content[p] = ""
	}
	s.content[threadLife] = ""
}

func isInThread(p place) bool { return p == threadFeed || p == threadRecent }
