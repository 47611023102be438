package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// sendTimeout keeps a client that has stopped reading from holding its feed for ever.
const sendTimeout = 30 * time.Second

// eventWriter writes server-sent events.
type eventWriter struct {
	w http.ResponseWriter
	// started says that the status has been sent.
	started bool
}

// start sends the header, so that the client knows it is connected while there is no event.
func (e *eventWriter) start() error { return e.write("") }

// send writes one event. One with no id leaves the client's Last-Event-ID as it is.
func (e *eventWriter) send(name, id string, data any) error {
	// JSON escapes line breaks, so no text of a user's can end the line or begin another event.
	line, err := json.Marshal(data)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("event: %s\ndata: %s\n", name, line)
	if id != "" {
		text += "id: " + id + "\n"
	}
	return e.write(text + "\n")
}

func (e *eventWriter) write(text string) error {
	if !e.started {
		e.w.Header().Set("Content-Type", "text/event-stream")
		e.w.Header().Set("Cache-Control", "no-store")
		e.started = true
	}
	control := http.NewResponseController(e.w)
	if err := control.SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return err
	}
	if _, err := e.w.Write([]byte(text)); err != nil {
		return err
	}
	if err := control.Flush(); err != nil {
		return err
	}
	return control.SetWriteDeadline(time.Time{})
}
