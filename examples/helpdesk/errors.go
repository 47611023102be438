package main

import (
	"errors"
	"net/http"

	"github.com/automap/automap"
)

// inputError tells a client what is wrong with its request.
type inputError string

func (e inputError) Error() string { return string(e) }

// explain returns the status and the message for an error. It never passes on automap's text, which names keys and ids.
func explain(err error) (status int, message string) {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge, "the body is too large"
	}
	if input, ok := errors.AsType[inputError](err); ok {
		return http.StatusBadRequest, string(input)
	}
	switch {
	case errors.Is(err, errLogin):
		return http.StatusUnauthorized, errLogin.Error()
	case errors.Is(err, automap.ErrOutcomeUnknown):
		return http.StatusGatewayTimeout, "the change may have been stored: look before you repeat it"
	case errors.Is(err, automap.ErrNotFound):
		return http.StatusNotFound, "no such ticket or agent"
	case errors.Is(err, automap.ErrExists):
		return http.StatusConflict, "that name is taken"
	case errors.Is(err, automap.ErrDuplicate):
		return http.StatusConflict, "another agent has that email"
	// ErrNeedsReindex matches ErrInvalid too, but is not the client's mistake, so it comes first.
	case errors.Is(err, automap.ErrNeedsReindex), errors.Is(err, automap.ErrCorrupt), errors.Is(err, automap.ErrUnsupported):
		return http.StatusInternalServerError, "the service needs repair"
	case errors.Is(err, automap.ErrInvalid), errors.Is(err, automap.ErrTooLarge):
		return http.StatusBadRequest, "an id, filter or cursor is not valid"
	default:
		// Redis failed, or the request ran out of time, perhaps while it retried after ErrConflict.
		return http.StatusServiceUnavailable, "that failed: try again"
	}
}
