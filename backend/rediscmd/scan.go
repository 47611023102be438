package rediscmd

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

const (
	// scanEffort is how many keys the server looks at for one page, and sampleEffort for one sample.
	scanEffort   = "1000"
	sampleEffort = "32"
	// maxRestarts is how often the scan of one server starts afresh. Writers that replace most keys between two pages look
	// like another server, and must not keep the scan from its end. So after that it goes on without samples.
	maxRestarts = 3
)

// pager returns the page of one server's keys that starts at a cursor: the next cursor, followed by keys. One
// pager serves one scan.
type pager func(ctx context.Context, cursor string) (backend.Reply, error)

func (b *redisBackend) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		pagers, err := b.pagers(ctx, req.Prefix)
		if err != nil {
			yield("", err)
			return
		}
		for _, pageAt := range pagers {
			for cursor, more := "0", true; more; more = cursor != "0" {
				page, err := pageAt(ctx, cursor)
				if err != nil {
					yield("", err)
					return
				}
				cursor = page[0].Text
				for _, key := range page[1:] {
					if !yield(key.Text, nil) {
						return
					}
				}
			}
		}
	}
}

// pagers returns a pager for each server that can hold keys with the prefix.
func (b *redisBackend) pagers(ctx context.Context, prefix string) ([]pager, error) {
	primaries, err := b.primaries(ctx)
	if err != nil {
		return nil, err
	}
	if b.proxied {
		return b.proxyPagers(ctx, prefix)
	}
	pagers := make([]pager, len(primaries))
	for i, primary := range primaries {
		pagers[i] = b.directPager(primary, prefixPattern(prefix))
	}
	return pagers, nil
}

// directPager returns the pager that sends SCAN itself.
func (b *redisBackend) directPager(conn Conn, pattern string) pager {
	return (&directScan{backend: b, conn: conn, pattern: pattern}).page
}

// directScan is the scan of one address.
//
// Each server keeps its keys in an order of its own. So after a failover or a restart, a cursor would go on at another place
// and miss some. INFO would name the server, but needs a permission. So a scan of several pages takes a sample with each, which
// is the first few keys of any name in the server's order, and starts afresh if most of them are new.
type directScan struct {
	backend *redisBackend
	conn    Conn
	pattern string
	// sample holds the keys of the last sample.
	sample   backend.Reply
	restarts int
}

func (s *directScan) page(ctx context.Context, cursor string) (backend.Reply, error) {
	if cursor == "0" || s.restarts == maxRestarts {
		pages, err := s.send(ctx, scanCommand(cursor, s.pattern))
		switch {
		case err != nil:
			return nil, err
		case cursor != "0" || pages[0][0].Text == "0":
			return pages[0], nil
		}
		// There are several pages, so the first is read again with a sample.
		return s.start(ctx)
	}
	// The sample goes last, so that it shows any change of server before the page.
	pages, err := s.send(ctx, scanCommand(cursor, s.pattern), sampleCommand())
	if err != nil {
		return nil, err
	}
	page, sample := pages[0], pages[1][1:]
	if reordered(s.sample, sample) {
		s.restarts++
		return s.start(ctx)
	}
	s.sample = sample
	return page, nil
}

// start returns the first page. Its sample goes first, so that the next one shows any change of server after it.
func (s *directScan) start(ctx context.Context) (backend.Reply, error) {
	pages, err := s.send(ctx, sampleCommand(), scanCommand("0", s.pattern))
	if err != nil {
		return nil, err
	}
	sample, page := pages[0][1:], pages[1]
	s.sample = sample
	return page, nil
}

func (s *directScan) send(ctx context.Context, cmds ...Command) ([]backend.Reply, error) {
	return s.backend.scanPages(ctx, s.conn.Pipeline, newRetrier(), cmds...)
}

// reordered reports whether most keys of the shorter of two samples are not in the other. An empty sample shows nothing. It
// is what a caller leaves who deletes each key that the scan yields.
func reordered(before, now backend.Reply) bool {
	common := 0
	for _, key := range now {
		if slices.Contains(before, key) {
			common++
		}
	}
	return 2*common < min(len(before), len(now))
}

func (b *redisBackend) primaries(ctx context.Context) ([]Conn, error) {
	if err := b.ready(ctx); err != nil {
		return nil, err
	}
	if b.info.Sharded {
		return b.conn.Primaries(ctx)
	}
	return []Conn{b.conn}, nil
}

// scanPages sends SCAN commands in one round trip, and returns a page for each. If one must be sent again, all are.
func (b *redisBackend) scanPages(ctx context.Context, send sender, retry retrier, cmds ...Command) ([]backend.Reply, error) {
	for ctx.Err() == nil {
		pages, err := pagesIn(exchange(ctx, send, cmds))
		if err == nil || errors.Is(err, errMalformed) || code(err) != "" && !b.transient(err) {
			return pages, err
		}
		if err := retry.wait(ctx, err); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// pagesIn returns the replies to SCAN commands, or the first error among them.
func pagesIn(results []Result) ([]backend.Reply, error) {
	pages := make([]backend.Reply, len(results))
	for i, result := range results {
		switch {
		case result.Err != nil:
			return nil, result.Err
		case len(result.Reply) == 0:
			return nil, errMalformed
		}
		pages[i] = result.Reply
	}
	return pages, nil
}

func scanCommand(cursor, pattern string) Command {
	return Command{Args: append([]string{"SCAN"}, scanArgs(cursor, pattern)...)}
}

func sampleCommand() Command {
	return Command{Args: []string{"SCAN", "0", "MATCH", "*", "COUNT", sampleEffort}}
}

func scanArgs(cursor, pattern string) []string {
	return []string{cursor, "MATCH", pattern, "COUNT", scanEffort}
}

// prefixPattern returns the glob that matches just the keys that begin with prefix.
func prefixPattern(prefix string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`).Replace(prefix) + "*"
}
