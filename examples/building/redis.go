package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	neturl "net/url"
	"slices"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// connect returns a client for the server at url, or for an embedded one if url is empty.
func connect(url string) (client *redis.Client, disconnect func(), err error) {
	if url == "" {
		server, err := miniredis.Run()
		if err != nil {
			return nil, nil, err
		}
		client = redis.NewClient(&redis.Options{Addr: server.Addr()})
		return client, func() { _ = client.Close(); server.Close() }, nil
	}
	options, err := redis.ParseURL(url)
	if malformed, ok := errors.AsType[*neturl.Error](err); ok {
		err = malformed.Err // without the URL, which can hold a password
	}
	if err != nil {
		return nil, nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	client = redis.NewClient(options)
	return client, func() { _ = client.Close() }, nil
}

// printKeys lists an object's root key and those beneath it, as redis-cli would find them.
func printKeys(ctx context.Context, out io.Writer, client *redis.Client, root string) error {
	scan := client.Scan(ctx, 0, root+":*", 1000).Iterator()
	keys := slices.AppendSeq([]string{root}, scan.Vals(ctx))
	if err := scan.Err(); err != nil {
		return err
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		kind, err := client.Type(ctx, key).Result()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %-6s  %s\n", kind, key)
	}
	return nil
}
