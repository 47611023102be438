package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"time"
)

// The bounds on one request.
const (
	maxBodyBytes    = 16 << 10
	defaultPageSize = 20
	maxPageSize     = 100
	requestTimeout  = 10 * time.Second
)

// endpoint returns the value that answers a request.
type endpoint func(*http.Request) (any, error)

// route bounds a request, and answers it in JSON: with the given status, or with that of serve's error.
func route(success int, serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The deadline also ends the retries after a conflict.
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)

		answer, err := serve(r)
		if err == nil {
			writeJSON(w, success, answer)
			return
		}
		status, message := explain(err)
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="helpdesk", charset="UTF-8"`)
		}
		if status >= http.StatusInternalServerError {
			log.Printf("%s: %v", r.Pattern, err)
		}
		writeJSON(w, status, map[string]string{"error": message})
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(value); err != nil {
		log.Print(err)
	}
}

// readJSON decodes the request's body. It refuses unknown members, so that a misspelt one is not taken for an empty one.
func readJSON(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%w: %w", inputError("the body must be a JSON object with this request's members"), err)
	}
	if _, err := decoder.Token(); err != io.EOF {
		return inputError("the body must end after its JSON object")
	}
	return nil
}

// pageSize is never zero, which Find would take for no limit.
func pageSize(r *http.Request) (int, error) {
	return intParam(r, "limit", defaultPageSize, 1, maxPageSize)
}

// intParam returns a query parameter that must be from low to high, or fallback if the request has none.
func intParam(r *http.Request, name string, fallback, low, high int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, inputError(fmt.Sprintf("%s must be from %d to %d", name, low, high))
	}
	return n, nil
}
