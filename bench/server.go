package main

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
)

// server is the Redis that all sections share.
type server struct {
	*redistest.Server
	// admin prepares and inspects the data, off the clock.
	admin *redis.Client
	// holds names the data that load has left on the server.
	holds string
}

func startServer() (*server, error) {
	// A million objects load in long steps, which are no reason to answer BUSY.
	s, err := redistest.Launch("--lua-time-limit", "60000")
	if err != nil {
		return nil, err
	}
	return &server{Server: s, admin: newGoRedis(s.Addr).Client}, nil
}

func (s *server) stop() {
	_ = s.admin.Close()
	s.Stop()
}

func (s *server) flush(ctx context.Context) error {
	s.holds = ""
	return s.admin.FlushAll(ctx).Err()
}

// load leaves on the server only what fill stores, unless the section before has left the same.
func (s *server) load(ctx context.Context, name string, fill func() error) error {
	if s.holds == name {
		return nil
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.holds = name
	return fill()
}

// usage is what the server has spent since it started. Bytes are named from the client's side.
type usage struct {
	cpu            time.Duration
	sent, received float64
}

func (u usage) minus(v usage) usage {
	return usage{u.cpu - v.cpu, u.sent - v.sent, u.received - v.received}
}

func (s *server) usage() (usage, error) {
	info, err := s.Info("default")
	number := func(field string) float64 {
		n, failure := strconv.ParseFloat(info[field], 64)
		err = errors.Join(err, failure)
		return n
	}
	u := usage{
		cpu:  time.Duration((number("used_cpu_user") + number("used_cpu_sys")) * float64(time.Second)),
		sent: number("total_net_input_bytes"), received: number("total_net_output_bytes"),
	}
	return u, err
}

// memory returns the bytes that the keys with a prefix take.
func (s *server) memory(ctx context.Context, prefix string) (total int64, err error) {
	keys, err := s.admin.Keys(ctx, prefix+"*").Result()
	if err != nil {
		return 0, err
	}
	for _, key := range keys {
		n, err := s.admin.MemoryUsage(ctx, key, 0).Result()
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// recorder is a backend whose commands can be overheard.
type recorder struct {
	backend backend.Backend
	client  goRedis
	proxy   *redistest.Proxy

	mu    sync.Mutex
	heard commands
}

func (s *server) newRecorder() (*recorder, error) {
	proxy, err := redistest.LaunchProxy(s.Addr)
	if err != nil {
		return nil, err
	}
	r := &recorder{client: newGoRedis(proxy.Addr), proxy: proxy}
	r.backend = r.client.backend()
	proxy.Inject(redistest.Any(), redistest.Fault{Before: func(request redistest.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heard = append(r.heard, request.Args)
	}})
	return r, nil
}

// take returns the commands since the last call.
func (r *recorder) take() commands {
	r.mu.Lock()
	defer r.mu.Unlock()
	heard := r.heard
	r.heard = nil
	return heard
}

func (r *recorder) close() {
	r.client.close()
	r.proxy.Stop()
}
