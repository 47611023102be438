package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/redis/go-redis/v9"
)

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
