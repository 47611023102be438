// Whiteboard is an HTTP JSON service for papers that hold boards, on which many clients draw at once.
//
//	go run ./examples/whiteboard
//	curl -i localhost:8080/papers -d '{"id": "p", "title": "Plans", "boards": [{"id": "a"}]}'
//	curl -N localhost:8080/papers/p/events
//	curl localhost:8080/papers/p/boards/a/strokes -d '{"color": "red"}'    # in another terminal
//
// The second command prints each change as it happens. Read paper.go first, and then:
//
//	service.go    the routes, with ETags; protocol.go reads requests and chooses statuses
//	event.go      a stream of changes, each stored in the same write as the change itself
//	feed.go       that stream for a new client, and for one that comes back; sse.go writes it as server-sent events
//
// It keeps its data on the server in REDIS_URL, or in memory if that is not set. It has no authentication, and so
// listens on loopback unless -addr says otherwise.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/automap/automap/examples/internal/connect"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := serve(ctx, listener, os.Getenv("REDIS_URL")); err != nil {
		log.Fatal(err)
	}
}

// serve answers requests until ctx ends, and then closes the feeds and waits for the other requests in progress.
func serve(ctx context.Context, listener net.Listener, url string) error {
	store, disconnect, err := connect.Backend(ctx, url)
	if err != nil {
		return err
	}
	defer disconnect()

	handler, err := newHandler(ctx, store)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}
