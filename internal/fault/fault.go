// Package fault holds the classes of error that automap reports, and the limits behind one of them.
package fault

import (
	"errors"
	"fmt"

	"github.com/automap/automap/backend"
)

// The classes. Package automap exports and documents them.
var (
	ErrNotFound       = errors.New("not found")
	ErrExists         = errors.New("already exists")
	ErrConflict       = errors.New("conflict")
	ErrInvalid        = errors.New("invalid")
	ErrCorrupt        = errors.New("corrupt data")
	ErrTooLarge       = backend.ErrTooLarge
	ErrDuplicate      = errors.New("duplicate")
	ErrOutcomeUnknown = errors.New("outcome unknown")
	ErrOutOfRange     = errors.New("out of range")
	ErrTrimmed        = errors.New("trimmed")
	ErrNeedsReindex   = New(ErrInvalid, "incomplete index")
)

// Limits. Input past one is ErrTooLarge.
const (
	MaxID     = 1 << 10
	MaxDepth  = 100
	MaxBytes  = 256 << 20
	MaxValues = 1_000_000
)

// New returns an error of the given class. The format may wrap a cause with %w. It must be a constant, since a
// Concealed error shows it.
func New(class error, format string, args ...any) error {
	return &message{[2]error{class, fmt.Errorf(format, args...)}, format, args}
}

// Errorf is New for an error with no class of its own. A Concealed error shows its words, and hides those of fmt.Errorf.
func Errorf(format string, args ...any) error { return New(nil, format, args...) }

// message is an error that keeps its words apart from its arguments.
type message struct {
	// wrapped is the class, which may be nil, and the formatted error.
	wrapped [2]error
	format  string
	args    []any
}

func (e *message) Error() string {
	class, formatted := e.wrapped[0], e.wrapped[1]
	if class == nil {
		return formatted.Error()
	}
	return class.Error() + ": " + formatted.Error()
}

func (e *message) Unwrap() []error {
	if e.wrapped[0] == nil {
		return e.wrapped[1:]
	}
	return e.wrapped[:]
}

// Located is an error with the key and the field that it is about. Either may be empty.
type Located struct {
	Key, Field string
	Err        error
}

func (e *Located) Error() string {
	if e.Key == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("%q: %v", e.Key, e.Err)
}

func (e *Located) Unwrap() error { return e.Err }

// At locates err. What err already says about its location is nearer to the cause, and wins.
func At(key, field string, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := err.(*Located) //nolint:errorlint // Text wrapped around a location would be lost.
	if !ok {
		return &Located{key, field, err}
	}
	if inner.Key != "" {
		key = inner.Key
	}
	if inner.Field != "" {
		field = inner.Field
	}
	return &Located{key, field, inner.Err}
}

// Several is the errors of a call that went on after the first.
type Several []error

func (e Several) Error() string   { return errors.Join(e...).Error() }
func (e Several) Unwrap() []error { return e }

// Callback carries the error of a user's function back to the user, unchanged.
type Callback struct{ Err error }

func (e Callback) Error() string { return e.Err.Error() }

// Budget counts what goes into one write.
type Budget struct{ values, bytes int }

// Spend adds to the count, and fails once that is past a limit.
func (b *Budget) Spend(values, bytes int) error {
	b.values, b.bytes = b.values+values, b.bytes+bytes
	switch {
	case b.values > MaxValues:
		return New(ErrTooLarge, "one write takes at most %d values, and an item of a hash counts as two: save in smaller steps", MaxValues)
	case b.bytes > MaxBytes:
		return ErrTooManyBytes
	}
	return nil
}

// ErrTooManyBytes is the ErrTooLarge of a write that is past MaxBytes.
var ErrTooManyBytes = New(ErrTooLarge, "one write takes at most %d MiB: save in smaller steps", MaxBytes>>20)

// maxArguments keeps a write, with its keys and guards, within the arguments that Redis 6.2 takes in one request.
const maxArguments = 1_040_000

// CheckSize refuses a plan that is past the limits of one write.
func CheckSize(plan backend.WritePlan) error {
	arguments, bytes := 0, 0
	for _, ops := range [][]backend.Op{plan.Guards, plan.Ops} {
		for _, op := range ops {
			arguments += 1 + len(op.Args)
			for _, arg := range op.Args {
				bytes += len(arg)
			}
		}
	}
	if arguments <= maxArguments {
		arguments = 0
	}
	return new(Budget).Spend(arguments, bytes)
}
