// Package connect opens the server in REDIS_URL for the examples. Its errors are safe to log: none holds the password.
package connect

import (
	"context"
	"errors"
	"fmt"
	neturl "net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/backend/memory"
)

// Backend returns a backend on the server at url, or one in memory if url is empty.
func Backend(ctx context.Context, url string) (store backend.Backend, disconnect func(), err error) {
	if url == "" {
		return memory.New(), func() {}, nil
	}
	client, err := GoRedis(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	return goredis.New(client), func() { _ = client.Close() }, nil
}

// GoRedis returns a go-redis client that has logged in to the server at url.
func GoRedis(ctx context.Context, url string) (*redis.Client, error) {
	options, err := redis.ParseURL(url)
	if err != nil || !wellFormed(url) {
		return nil, errMalformed
	}
	client := redis.NewClient(options)
	if err := client.Ping(ctx).Err(); err != nil {
		_ = client.Close()
		return nil, loginError(err)
	}
	return client, nil
}

// Rueidis returns a rueidis client that has logged in to the server at url.
func Rueidis(url string) (rueidis.Client, error) {
	options, err := rueidis.ParseURL(url)
	if err != nil || !wellFormed(url) {
		return nil, errMalformed
	}
	client, err := rueidis.NewClient(options)
	if err != nil {
		return nil, loginError(err)
	}
	return client, nil
}

// errMalformed replaces the errors of the clients' URL parsers, which quote the URL or a piece of it.
var errMalformed = errors.New("REDIS_URL is not of the form redis://[user:password@]host[:port][/db], or has a bad parameter: " +
	"percent-encode any / ? # or % in the password")

// wellFormed reports whether url names a server, and has no @ after it. A / ? or # in a password ends the address
// early, so a client would take the start of the password for the port, and quote it when it cannot connect.
func wellFormed(url string) bool {
	u, err := neturl.Parse(url)
	return err == nil && (u.Hostname() != "" || u.Scheme == "unix") && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}

// loginError leaves out the arguments that a server quotes when it does not know a command, such as those of AUTH.
func loginError(err error) error {
	message, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return fmt.Errorf("cannot use the server in REDIS_URL: %s", message)
}
