package rueidis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// cache reads through the client-side cache of rueidis, which the server invalidates.
type cache struct {
	ttl     time.Duration
	tracked atomic.Bool
}

// serve sets the results of the commands that allow stale data.
func (c *cache) serve(ctx context.Context, client rueidis.Client, cmds []rediscmd.Command, results []rediscmd.Result) {
	var err error
	if slices.ContainsFunc(cmds, func(cmd rediscmd.Command) bool { return cmd.AllowStale }) {
		err = c.checkTracking(ctx, client)
	}
	var (
		stale  []rueidis.CacheableTTL
		places []int
	)
	for i, cmd := range cmds {
		if cmd.AllowStale && err != nil {
			results[i].Err = err
		} else if cmd.AllowStale {
			stale = append(stale, rueidis.CT(rueidis.Cacheable(build(client, cmd, false)), c.ttl))
			places = append(places, i)
		}
	}
	if len(stale) == 1 {
		results[places[0]] = result(client.DoCache(ctx, stale[0].Cmd, c.ttl), false)
	} else if len(stale) > 1 {
		for i, answer := range client.DoMultiCache(ctx, stale...) {
			results[places[i]] = result(answer, false)
		}
	}
}

// checkTracking returns an error unless CLIENT TRACKING is on, because without it rueidis silently caches nothing.
// Once the server has confirmed it, it is not asked any more.
func (c *cache) checkTracking(ctx context.Context, client rueidis.Client) error {
	if c.tracked.Load() {
		return nil
	}
	const remedy = "rueidis: %w: WithClientSideCache needs a server with CLIENT TRACKING and a client without DisableCache"
	answer := client.Do(ctx, client.B().Arbitrary("CLIENT", "TRACKINGINFO").Build().ToPipe())
	if err := answer.NonRedisError(); err != nil {
		return err
	}
	info, err := answer.AsMap()
	if refusal, ok := rueidis.IsRedisErr(err); ok && (refusal.IsLoading() || strings.HasPrefix(refusal.Error(), "BUSY")) {
		return classify(err)
	}
	if err != nil {
		return fmt.Errorf(remedy+": CLIENT TRACKINGINFO: %w", backend.ErrUnsupported, err)
	}
	field := info["flags"]
	if flags, _ := field.AsStrSlice(); !slices.Contains(flags, "on") {
		return fmt.Errorf(remedy, backend.ErrUnsupported)
	}
	c.tracked.Store(true)
	return nil
}
