package otelautomap

import (
	"context"
	"errors"

	"github.com/automap/automap"
)

const notFound = "not_found"

// classes is in order of precedence, since an error can match several. What became of a write matters more than the
// end of its context, and that more than the conflict which was being retried.
var classes = []struct {
	err  error
	name string
}{
	{automap.ErrOutcomeUnknown, "outcome_unknown"},
	{automap.ErrNotReplicated, "not_replicated"},
	{context.Canceled, "canceled"},
	{context.DeadlineExceeded, "deadline_exceeded"},
	{automap.ErrNotFound, notFound},
	{automap.ErrExists, "exists"},
	{automap.ErrConflict, "conflict"},
	{automap.ErrDuplicate, "duplicate"},
	{automap.ErrOutOfRange, "out_of_range"},
	{automap.ErrTrimmed, "trimmed"},
	{automap.ErrInvalid, "invalid"},
	{automap.ErrCorrupt, "corrupt"},
	{automap.ErrTooLarge, "too_large"},
	{automap.ErrUnsupported, "unsupported"},
}

// classOf returns one of a fixed set of names, or "" for no error.
func classOf(err error) string {
	if err == nil {
		return ""
	}
	for _, class := range classes {
		if errors.Is(err, class.err) {
			return class.name
		}
	}
	if _, ours := errors.AsType[*automap.Error](err); !ours {
		return "callback"
	}
	return "_OTHER"
}
