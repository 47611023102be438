package main

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/automap/automap"
)

// refusal is an error with the status to answer.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// endpoint is a handler that leaves its errors to one place.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := e(w, r)
	if err == nil {
		return
	}
	answer := refusalFor(err)
	if answer.status >= http.StatusInternalServerError {
		slog.Error("request failed", "route", r.Pattern, "error", err)
	}
	_ = writeJSON(w, answer.status, map[string]string{"error": answer.message})
}

func refusalFor(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, automap.ErrNotFound):
		return refusal{http.StatusNotFound, "there is no such paper or board"}
	case errors.Is(err, automap.ErrExists):
		return refusal{http.StatusConflict, "a paper has that id already"}
	case errors.Is(err, automap.ErrConflict):
		return refusal{http.StatusPreconditionFailed, "the paper has changed: get it again"}
	case errors.Is(err, automap.ErrInvalid), errors.Is(err, automap.ErrTooLarge):
		return refusal{http.StatusBadRequest, err.Error()}
	case errors.Is(err, automap.ErrOutcomeUnknown):
		return refusal{http.StatusGatewayTimeout, "the change may have been stored: look before sending it again"}
	case errors.Is(err, automap.ErrCorrupt):
		return refusal{http.StatusInternalServerError, "the stored paper is damaged"}
	default:
		return refusal{http.StatusServiceUnavailable, "the store is unavailable: try again"}
	}
}

// conditional makes an endpoint that needs an If-Match header with one ETag, and gets it as an option.
func conditional(write func(http.ResponseWriter, *http.Request, automap.Option) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		etag := r.Header.Get("If-Match")
		if etag == "" {
			return refusal{http.StatusPreconditionRequired, "send the paper's ETag in If-Match"}
		}
		return write(w, r, automap.IfRev(strings.Trim(etag, `"`)))
	}
}

func writePaper(w http.ResponseWriter, status int, paper *Paper) error {
	w.Header().Set("ETag", `"`+paper.Rev()+`"`)
	return writeJSON(w, status, paper)
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A client that has left cannot be told anything.
	_, _ = w.Write(append(body, '\n'))
	return nil
}

func readJSON(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal{http.StatusRequestEntityTooLarge, err.Error()}
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return refusal{http.StatusBadRequest, "the body: " + err.Error()}
	}
	return nil
}

func queryInt(r *http.Request, name string, fallback int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, name + " is not an integer"}
	}
	return n, nil
}
