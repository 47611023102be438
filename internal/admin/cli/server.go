package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/internal/fault"
)

// server is the connection, for what the backend's contract does not cover.
type server struct{ client redis.UniversalClient }

// parseURL returns the options in a URL. Its error quotes none of the URL: if the password has an unescaped / ? or #,
// pieces of it are read as the port, the path or the query.
func parseURL(text string) (*redis.Options, error) {
	if text == "" {
		return nil, fault.New(fault.ErrInvalid, "no server is given: pass --url or set REDIS_URL")
	}
	u, err := url.Parse(text)
	if err == nil && (u.Hostname() != "" || u.Scheme == "unix") && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		if options, err := redis.ParseURL(text); err == nil {
			options.ReadTimeout = cmp.Or(options.ReadTimeout, time.Minute)
			return options, nil
		}
	}
	return nil, fault.New(fault.ErrInvalid, "the URL is not of the form redis://[user:password@]host[:port][/db], or has an unknown parameter: "+
		"percent-encode any / ? # or %% in the password")
}

// withoutCredentials hides all that may be the user and password of a URL in a message.
func withoutCredentials(message string) string {
	return regexp.MustCompile(`(?s)://.*@`).ReplaceAllLiteralString(message, "://***@")
}

// connect reaches one server, and asks it whether it is part of a cluster.
func connect(ctx context.Context, o *redis.Options) (*server, error) {
	cluster := &redis.ClusterOptions{
		Addrs: []string{o.Addr}, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, Protocol: o.Protocol,
		ClientName: o.ClientName, DialTimeout: o.DialTimeout, ReadTimeout: o.ReadTimeout, WriteTimeout: o.WriteTimeout,
	}
	single := redis.NewClient(o)
	err := single.ClusterSlots(ctx).Err() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS.
	if _, refused := errors.AsType[redis.Error](err); refused {
		err = single.Ping(ctx).Err()
		// NOPERM means that the login worked, and that the user is only denied PING.
		if err == nil || redis.HasErrorPrefix(err, "NOPERM") {
			return &server{single}, nil
		}
	}
	_ = single.Close()
	if err != nil {
		return nil, fmt.Errorf("cannot use the server at %s: %w", o.Addr, err)
	}
	return &server{redis.NewClusterClient(cluster)}, nil
}

// memory returns the bytes that a key takes, or nil if the server does not say.
func (s *server) memory(ctx context.Context, key string) *int64 {
	n, err := s.client.MemoryUsage(ctx, key).Result()
	if err != nil {
		return nil
	}
	return &n
}

// evictionPolicies returns the policy of each primary by its address, or "" for one that does not say.
func (s *server) evictionPolicies(ctx context.Context) (map[string]string, error) {
	var mu sync.Mutex
	policies := map[string]string{}
	ask := func(ctx context.Context, node *redis.Client) error {
		// Hosted servers often deny one of the two commands.
		policy := node.ConfigGet(ctx, "maxmemory-policy").Val()["maxmemory-policy"]
		if policy == "" {
			policy = node.InfoMap(ctx, "memory").Item("Memory", "maxmemory_policy")
		}
		mu.Lock()
		defer mu.Unlock()
		policies[node.Options().Addr] = policy
		return nil
	}
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return policies, cluster.ForEachMaster(ctx, ask)
	}
	return policies, ask(ctx, s.client.(*redis.Client))
}
