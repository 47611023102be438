package admin

import (
	"errors"
	"fmt"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
)

// Problem is a class of Finding. Its text is part of the command's output.
type Problem string

// The problems. Check repairs the first five.
const (
	Orphan           Problem = "orphan-key"
	OrphanField      Problem = "orphan-field"
	DeadEntry        Problem = "dead-index-entry"
	UnfinishedDelete Problem = "unfinished-delete"
	Evicted          Problem = "evicted-key"
	Damaged          Problem = "damaged-value"
	ExtraField       Problem = "extra-field"
	WrongType        Problem = "wrong-type"
	UnequalDeadline  Problem = "unequal-deadline"
	MissingIndex     Problem = "missing-index"
	MissingEntry     Problem = "missing-index-entry"
	Duplicate        Problem = "duplicate-value"
	Foreign          Problem = "foreign-key"
	Eviction         Problem = "eviction-policy"
)

// Finding is one thing that is wrong. As an error it matches ErrCorrupt.
type Finding struct {
	Problem Problem
	// Key is the server's address for Eviction.
	Key      string
	Detail   string
	Repaired bool
}

func (f *Finding) Error() string { return fmt.Sprintf("%q: %s", f.Key, f.Detail) }

func (f *Finding) Unwrap() error { return fault.ErrCorrupt }

func damaged(key, format string, args ...any) *Finding {
	return &Finding{Problem: Damaged, Key: key, Detail: fmt.Sprintf(format, args...)}
}

// asFinding returns what an error says about stored data, or nil if it is about something else.
func asFinding(err error) *Finding {
	if wrong, ok := errors.AsType[*backend.TypeError](err); ok {
		return &Finding{Problem: WrongType, Key: wrong.Key, Detail: fmt.Sprintf("the key does not hold a %s", wrong.Want)}
	}
	f, _ := errors.AsType[*Finding](err)
	return f
}
