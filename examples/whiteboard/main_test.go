package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/exampletest"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.MainWithoutLeaks(m) }

func TestServeUsesTheServerInTheURL(t *testing.T) {
	redis := redistest.Start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	exampletest.CheckPasswordIsHidden(t, func(ctx context.Context, url string, _ io.Writer) error { return serve(ctx, listener, url) })
	done := make(chan error, 1)
	go func() { done <- serve(ctx, listener, "redis://"+redis.Addr) }()

	response, err := http.Post("http://"+listener.Addr().String()+"/papers", "application/json", strings.NewReader(`{"id": "p"}`))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusCreated, response.StatusCode)
	assert.EqualValues(t, 1, redis.Must(t, "EXISTS", "paper:p"))

	// An open feed does not hold the shutdown up.
	feed := site{t, "http://" + listener.Addr().String()}.listen("")
	feed.expect("state")
	stop()
	assert.NoError(t, <-done)
	feed.expectEnd()
}
