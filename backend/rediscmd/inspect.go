package rediscmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

// Inspect implements backend.Inspector.
func (b *redisBackend) Inspect(ctx context.Context, req backend.InspectRequest) (backend.Setup, error) {
	if len(req.Keys) == 0 {
		return backend.Setup{}, fmt.Errorf("%w: the request to inspect has no key", backend.ErrInvalidPlan)
	}
	primaries, err := b.primaries(ctx)
	if err != nil {
		return backend.Setup{}, err
	}
	var setup backend.Setup
	// routes has a key of each shard that is known to be behind the address.
	var routes []string
	if b.proxied || !b.info.Sharded {
		base, _, _ := strings.Cut(req.Keys[0], "{")
		routes = b.sampleShards(ctx, base+"{", "}")
		// No key has a second pair of braces, since services differ on where such a tag ends.
		if routes != nil && (!b.proxied || b.sampleShards(ctx, base+"{1}", "") != nil) {
			// Such a proxy may hang up on the other questions.
			return backend.Setup{SplitsPlans: true}, nil
		}
	}
	denied := denials{commands: map[string]bool{}, keys: map[string]bool{}, channels: map[string]bool{}}
	for _, primary := range primaries {
		in := inspection{b: b, primary: primary, request: req, routed: len(primaries) == 1}
		if err := in.findDenials(ctx, denied); err != nil {
			return backend.Setup{}, err
		}
		policies, err := in.findPolicies(ctx, routes)
		if err != nil {
			return backend.Setup{}, err
		}
		for _, policy := range policies {
			if evictionReach(policy) > evictionReach(setup.EvictionPolicy) {
				setup.EvictionPolicy = policy
			}
		}
	}
	denied.report(req, &setup)
	return setup, nil
}

// sampleSize is the number of keys by which sampleShards looks.
const sampleSize = 64

// sampleShards returns a key for each server that such probes lead to, if it finds several. Each key must lead to
// the same server twice, so that a failover does not pass for a second shard.
func (b *redisBackend) sampleShards(ctx context.Context, before, after string) []string {
	cmds := probes(before, after, sampleSize)
	first, err := b.probe(ctx, cmds)
	keys := map[string]string{}
	for _, s := range first {
		keys[s.runID+s.process] = s.key
	}
	if err != nil || len(keys) == 1 {
		return nil
	}
	if second, _ := b.probe(ctx, cmds); !slices.Equal(first, second) {
		return nil
	}
	return slices.Collect(maps.Values(keys))
}

// inspection asks one primary about its setup.
type inspection struct {
	b       *redisBackend
	primary Conn
	request backend.InspectRequest
	// routed says that each script declares a key, since a proxy takes none without. That is not possible with several
	// primaries, as a key leads to only one of them.
	routed bool
}

// conn returns the way to the primary for a script.
func (in inspection) conn() Conn {
	if in.routed {
		return in.b.conn
	}
	return in.primary
}

// scriptCall returns an EVAL or an EVALSHA, which declares the key route if the inspection is routed.
func (in inspection) scriptCall(command, script, route string, args ...string) Command {
	if in.routed {
		return Command{Args: slices.Concat([]string{command, script, "1", route}, args), KeyIndex: 3}
	}
	return Command{Args: slices.Concat([]string{command, script, "0"}, args)}
}

const infoScript = `return redis.call('INFO', 'memory')`

// findPolicies returns the maxmemory-policy of each server that tells, or "" if it has no limit. It asks the shards to
// which the keys in routes lead, or else the primary itself. It uses INFO, since hosted servers refuse CONFIG.
func (in inspection) findPolicies(ctx context.Context, routes []string) (policies []string, err error) {
	var answers []Result
	if len(routes) == 0 {
		answers = exchange(ctx, in.primary.Pipeline, []Command{{Args: []string{"INFO", "memory"}}})
		if err := answers[0].Err; err != nil && code(err) == "" {
			// The server may be down. But some proxies close the connection on INFO, and a Conn need not read the
			// verbatim string that INFO is in RESP3. Both pass a script, so only an outage leaves that unanswered too.
			routes = in.request.Keys[:1]
		}
	}
	if len(routes) > 0 {
		calls := make([]Command, len(routes))
		for i, key := range routes {
			calls[i] = in.scriptCall("EVAL", infoScript, key)
		}
		answers, err = in.b.ask(ctx, in.conn(), calls...)
	}
	for _, info := range answers {
		if len(info.Reply) > 0 {
			policies = append(policies, parsePolicy(info.Reply[0].Text))
		}
	}
	return policies, err
}

func parsePolicy(info string) string {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	// A server that gives its policy and keeps its limit to itself is taken to have one.
	if fields["maxmemory"] == "0" {
		return ""
	}
	return fields["maxmemory_policy"]
}

// reach is the keys that an eviction policy can remove. A greater one includes a lesser.
type reach int

const (
	noKeys reach = iota
	keysWithDeadline
	allKeys
)

// evictionReach takes a policy that it does not know as harmless. "eviction" is that of Dragonfly's cache mode.
func evictionReach(policy string) reach {
	switch {
	case strings.HasPrefix(policy, "allkeys-"), policy == "eviction":
		return allKeys
	case strings.HasPrefix(policy, "volatile-"):
		return keysWithDeadline
	}
	return noKeys
}

// ask sends commands that change no data, until each has an answer that is not transient.
func (b *redisBackend) ask(ctx context.Context, conn Conn, cmds ...Command) ([]Result, error) {
	retry := newRetrier()
	for ctx.Err() == nil {
		answers := exchange(ctx, conn.Pipeline, cmds)
		i := slices.IndexFunc(answers, func(r Result) bool { return r.Err != nil && (code(r.Err) == "" || b.transient(r.Err)) })
		if i < 0 {
			return answers, nil
		}
		if err := retry.wait(ctx, answers[i].Err); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}
