package rediscmd

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/automap/automap/backend"
)

// proxy is a Conn to one address with several shards behind it.
type proxy struct{ Conn }

// Primaries returns the address itself, since its shards cannot be reached in any other way.
func (p proxy) Primaries(context.Context) ([]Conn, error) { return []Conn{p.Conn}, nil }

// checkProxySettings refuses the settings that need commands with no key, which a proxy cannot send to the right shard.
func checkProxySettings(info ConnInfo, config Config) error {
	switch {
	case config.Replicas != 0:
		return fmt.Errorf("%w: WithWait cannot be used with WithSharded, since WAIT names no key and so no shard: "+
			"leave it out, or use a cluster client", backend.ErrUnsupported)
	case info.Caches:
		return fmt.Errorf("%w: WithClientSideCache cannot be used with WithSharded, since a proxy need not pass on "+
			"each shard's invalidations: leave it out, or use a cluster client", backend.ErrUnsupported)
	}
	return nil
}

// redirected reports whether a node of a cluster has said that another one has the key.
func redirected(err error) bool { return code(err) == "MOVED" || code(err) == "ASK" }

// adviseClusterClient adds the remedy to a redirection that nothing will follow.
func (b *redisBackend) adviseClusterClient(err error) error {
	if !b.proxied || !redirected(err) {
		return err
	}
	return fmt.Errorf("%w: the address does not serve every shard itself, as WithSharded needs: use a cluster client", err)
}

// proxyPagers returns one pager if the address scans all its shards itself, or else one for each shard.
func (b *redisBackend) proxyPagers(ctx context.Context, prefix string) ([]pager, error) {
	pattern := prefixPattern(prefix)
	if !b.scanByScript.Load() {
		scans, err := b.proxyScans(ctx, prefix)
		if err != nil {
			return nil, err
		}
		if scans {
			return []pager{b.directPager(b.conn, pattern)}, nil
		}
	}
	shards, err := b.findShards(ctx, prefix)
	// If scripts turn out to be no way either, the next scan asks again whether the address can SCAN.
	b.scanByScript.Store(!errors.Is(err, backend.ErrUnsupported))
	if err != nil {
		return nil, err
	}
	pagers := make([]pager, len(shards))
	for i, s := range shards {
		pagers[i] = b.shardPager(s, pattern)
	}
	return pagers, nil
}

// proxyScans reports whether a SCAN of the address covers all its shards under one cursor.
func (b *redisBackend) proxyScans(ctx context.Context, prefix string) (bool, error) {
	if err := b.checkServesAllShards(ctx, prefix); err != nil {
		return false, err
	}
	// The address has just answered, so the pauses need not grow. With twemproxy the caller waits for all of them.
	retry := newRetrier()
	retry.pauses.MaxInterval = firstPause
	// No key matches this pattern. Once keeps the command away from a connection that other calls share, because
	// twemproxy hangs up on it.
	pages, err := b.scanPages(ctx, b.conn.Once, retry, scanCommand("0", prefixPattern(prefix+fenceSuffix)))
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case broken(err) || unknownCommand(err):
		return false, nil
	case err != nil:
		return false, err
	}
	// Envoy gives a cursor for each shard.
	return len(pages[0]) == 1, nil
}

// unknownCommand reports whether a server or a proxy has said that it does not have the command.
func unknownCommand(err error) bool {
	return says(err, "unknown command") || says(err, "unsupported command")
}

// checkServesAllShards fails if the address is out of reach, or is one node of a cluster, which scans only its own keys.
func (b *redisBackend) checkServesAllShards(ctx context.Context, prefix string) error {
	const samples = 32
	plans := make([]backend.ReadPlan, samples)
	for i := range plans {
		plans[i].Ops = []backend.Op{{Kind: backend.Type, Key: prefix + "{" + strconv.Itoa(i) + "}" + fenceSuffix}}
	}
	results, err := b.Read(ctx, plans...)
	for _, result := range results {
		if redirected(result.Err) {
			return fmt.Errorf("%w: %w", backend.ErrUnsupported, result.Err)
		}
	}
	return err
}
