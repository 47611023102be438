package redistest_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
)

const closed, silent = "(closed)", "(silent)"

// rawConn is a client that neither retries nor shakes hands.
type rawConn struct {
	net.Conn
	t *testing.T
	r *bufio.Reader
}

func dial(t *testing.T, addr string) rawConn {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	return rawConn{conn, t, bufio.NewReader(conn)}
}

// send writes the commands as one pipeline, and returns its size.
func (c rawConn) send(commands ...string) int {
	var raw []byte
	for _, command := range commands {
		words := strings.Fields(command)
		raw = fmt.Appendf(raw, "*%d\r\n", len(words))
		for _, word := range words {
			raw = fmt.Appendf(raw, "$%d\r\n%s\r\n", len(word), word)
		}
	}
	n, err := c.Write(raw)
	require.NoError(c.t, err)
	return n
}

func (c rawConn) line() string {
	line, err := c.r.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return silent
	} else if err != nil {
		return closed
	}
	return strings.TrimSpace(line)
}

func TestFaultsHitOneRequestOfAPipeline(t *testing.T) {
	s := redistest.Start(t)
	for name, c := range map[string]struct {
		fault  redistest.Fault
		reply  string
		stored any
	}{
		"delay":  {redistest.Fault{Delay: time.Millisecond}, ":1", "1"},
		"refuse": {redistest.Fault{Action: redistest.Refuse}, closed, nil},
		"fail":   {redistest.Fault{Action: redistest.Fail, Error: "LOADING wait"}, "-LOADING wait", nil},
		"cut":    {redistest.Fault{Action: redistest.Cut}, closed, nil},
		"drop":   {redistest.Fault{Action: redistest.DropReply}, closed, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := redistest.StartProxy(t, s.Addr)
			p.Inject(redistest.Command("incr").And(redistest.Containing(name)).Once(), c.fault)
			conn := dial(t, p.Addr)
			conn.send("PING", "INCR "+name)
			assert.Equal(t, "+PONG", conn.line())
			assert.Equal(t, c.reply, conn.line())
			assert.Equal(t, c.stored, s.Must(t, "GET", name))

			conn = dial(t, p.Addr)
			conn.send("INCR " + name)
			assert.Regexp(t, `^:\d$`, conn.line())
			assert.Equal(t, 1, p.Traffic().Faults)
		})
	}
}

func TestLateRequestArrivesAfterTheClientHasGone(t *testing.T) {
	s := redistest.Start(t)
	p := redistest.StartProxy(t, s.Addr)
	release, delivered := make(chan struct{}), make(chan redistest.Request, 1)
	p.Inject(redistest.Any(), redistest.Fault{
		Action: redistest.Late, Hold: release, After: func(r redistest.Request) { delivered <- r },
	})
	conn := dial(t, p.Addr)
	conn.send("INCR n")
	require.Equal(t, closed, conn.line())
	assert.Nil(t, s.Must(t, "GET", "n"))
	close(release)
	assert.Equal(t, []string{"INCR", "n"}, (<-delivered).Args)
	assert.Equal(t, "1", s.Must(t, "GET", "n"))
}

func TestStallWithHooksAroundTheRequest(t *testing.T) {
	s := redistest.Start(t)
	p := redistest.StartProxy(t, s.Addr)
	seen := make(chan any, 2)
	look := func(redistest.Request) {
		value, err := s.Do(t.Context(), "GET", "n")
		assert.NoError(t, err)
		seen <- value
	}
	p.Inject(redistest.Any(), redistest.Fault{Action: redistest.Stall, Before: look, After: look})
	conn := dial(t, p.Addr)
	conn.send("INCR n")
	assert.Equal(t, []any{nil, "1"}, []any{<-seen, <-seen})
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	assert.Equal(t, silent, conn.line())
}

func TestTrafficClearAndDisconnect(t *testing.T) {
	p := redistest.StartProxy(t, redistest.Start(t).Addr)
	p.Inject(redistest.Any(), redistest.Fault{Action: redistest.Refuse})
	p.Clear()
	conn := dial(t, p.Addr)
	sent := conn.send("PING", "PING")
	conn.line()
	conn.line()
	sent += conn.send("PING")
	conn.line()
	want := redistest.Traffic{RoundTrips: 2, Requests: 3, BytesSent: sent, BytesReceived: 3 * len("+PONG\r\n")}
	assert.Equal(t, want, p.Traffic())
	p.ResetTraffic()
	assert.Zero(t, p.Traffic())
	p.Disconnect()
	assert.Equal(t, closed, conn.line())
}

func TestPushesAndMapsDoNotShiftFaults(t *testing.T) {
	p := redistest.StartProxy(t, redistest.Start(t).Addr)
	p.Inject(redistest.Command("PING"), redistest.Fault{Action: redistest.DropReply})
	conn := dial(t, p.Addr)
	conn.send("HELLO 3", "CLIENT TRACKING on", "GET k", "SET k v", "ECHO last", "PING")
	var lines []string
	for line := conn.line(); line != closed && line != silent; line = conn.line() {
		lines = append(lines, line)
	}
	assert.Subset(t, lines, []string{"invalidate", "last"})
	assert.NotContains(t, lines, "+PONG")
}

func TestChanceRepeatsForOneSeed(t *testing.T) {
	choices := func(seed uint64) (chosen []int) {
		match := redistest.Any().Chance(0.25, seed)
		for i := range 1000 {
			if match(redistest.Request{}) {
				chosen = append(chosen, i)
			}
		}
		return chosen
	}
	first := choices(1)
	assert.InDelta(t, 250, len(first), 50)
	assert.Equal(t, first, choices(1))
	assert.NotEqual(t, first, choices(2))
}
