package automap

import (
	"errors"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/store"
)

// The classes of error, for errors.Is. A write that fails has stored nothing, unless its error is ErrOutcomeUnknown
// or ErrNotReplicated. An error of the connection or the server keeps its cause, and has no class.
var (
	// ErrNotFound is a missing object or item.
	ErrNotFound = fault.ErrNotFound
	// ErrExists is a Save of a new object whose id is taken.
	ErrExists = fault.ErrExists
	// ErrConflict is a write of an object that has changed since it was read, or is not at the rev given to IfRev.
	// It is also an AppendList that was replaced while All was reading it.
	ErrConflict = fault.ErrConflict
	// ErrDuplicate is a unique value that another object has. Error.Field names the field, or the fields of a WithUnique.
	ErrDuplicate = fault.ErrDuplicate
	// ErrOutOfRange is a Commit whose IncrementingWithin would take a counter out of its bounds. Error.Key names the counter.
	ErrOutOfRange = fault.ErrOutOfRange
	// ErrTrimmed is a cursor of a Stream after which max= has dropped an entry, so that the reader would miss it.
	ErrTrimmed = fault.ErrTrimmed
	// ErrInvalid is a model, id, path, cursor, option, query or value that automap cannot take.
	ErrInvalid = fault.ErrInvalid
	// ErrNeedsReindex is a use of an index that is not built yet, or that the server has evicted. It matches ErrInvalid too.
	ErrNeedsReindex = fault.ErrNeedsReindex
	// ErrCorrupt is stored data that is damaged, or does not fit the model.
	ErrCorrupt = fault.ErrCorrupt
	// ErrTooLarge is an id or indexed value over 1 KiB, nesting over 100 levels, or a write over 256 MiB or
	// 1,000,000 values, or over what the server takes in one request.
	ErrTooLarge = fault.ErrTooLarge
	// ErrUnsupported is something that the backend cannot do, such as a Commit across cluster slots.
	ErrUnsupported = backend.ErrUnsupported
	// ErrOutcomeUnknown is a write that may or may not have been applied. The next Save of the same object finds
	// out first, so calling it again stores nothing twice, unless it creates an object that was deleted meanwhile.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
	// ErrNotReplicated is a write that the primary has applied, but too few replicas confirmed. It needs a driver's
	// WithWait option. The call's other results are valid, and the write must not be repeated.
	ErrNotReplicated = backend.ErrNotReplicated
)

// Error is the type of every error from this package, but for those that a user's callback returned.
// It may name ids, and holds no other stored value. WithSecretIDs keeps ids out of its text.
type Error struct {
	// Op is the function or method, as in "Save" or "Counter.Incr".
	Op string
	// Key is the Redis key, if the error is about one.
	Key string
	// Field is the struct field, as in "User.Email", if the error is about one. For an index on several, it is as in
	// "User.Tenant, User.Email".
	Field string
	// Err matches the class and the cause. Where a call reports several objects, Key and Field are those of the
	// first, and Err is joined from its cause and an *Error for each of the others.
	Err error
}

func (e *Error) Error() string {
	parts := []string{"automap:", e.Op}
	if concealed, ok := errors.AsType[*fault.Concealed](e.Err); ok {
		parts = append(parts, concealed.Subject)
	} else if e.Key != "" {
		parts = append(parts, strconv.Quote(e.Key))
	}
	if e.Field != "" {
		parts = append(parts, e.Field)
	}
	return strings.Join(parts, " ") + ": " + e.Err.Error()
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// public returns an internal error as a user gets it. It hides nothing, so it is only for an error that can hold no
// id. Any other goes through publicIn.
func public(op string, err error) error { return secrecy{}.public(op, err) }

// publicIn is public for an error of a call on st. others are the stores of a Commit's changes.
func publicIn(st *store.Store, op string, err error, others ...*store.Store) error {
	if err == nil {
		return nil
	}
	return secrecyOf(st, others...).public(op, err)
}

func (s secrecy) public(op string, err error) error {
	if err == nil {
		return nil
	}
	if callback, ok := errors.AsType[fault.Callback](err); ok {
		return callback.Err
	}
	if several, ok := errors.AsType[fault.Several](err); ok {
		first := s.describe(op, several[0])
		all := []error{first.Err}
		for _, other := range several[1:] {
			all = append(all, s.describe(op, other))
		}
		first.Err = errors.Join(all...)
		return first
	}
	return s.describe(op, err)
}

func (s secrecy) describe(op string, err error) *Error {
	located := fault.Locate(err)
	return &Error{Op: op, Key: located.Key, Field: located.Field, Err: s.conceal(located.Key, located.Err)}
}

func invalid(format string, args ...any) error { return fault.New(ErrInvalid, format, args...) }
