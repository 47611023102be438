package release_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
)

// onEachServer runs a test with both drivers on one server, and on a cluster.
func onEachServer(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	testbed.On(t, test, testbed.GoRedis, testbed.Rueidis, testbed.GoRedisCluster)
}

// peer is a running process of the program in ./peer.
type peer struct {
	t       *testing.T
	name    string
	calls   io.Writer
	answers *bufio.Reader
}

// start runs the build's peer on the bed's servers, with the bed's driver, until the test ends.
func (b build) start(t *testing.T, bed *testbed.Bed) *peer {
	args := append([]string{fmt.Sprint("-rueidis=", strings.HasPrefix(bed.Name, "rueidis"))}, bed.Addrs...)
	cmd := exec.Command(filepath.Join(b.dir, "peer"), args...)
	cmd.Stderr = os.Stderr
	calls, err := cmd.StdinPipe()
	require.NoError(t, err)
	answers, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, calls.Close())
		require.NoError(t, cmd.Wait())
	})
	return &peer{t: t, name: b.name, calls: calls, answers: bufio.NewReader(answers)}
}

func (p *peer) send(call string) {
	_, err := fmt.Fprintln(p.calls, call)
	require.NoError(p.t, err)
}

func (p *peer) receive() string {
	answer, err := p.answers.ReadString('\n')
	require.NoError(p.t, err)
	return strings.TrimSpace(answer)
}

func (p *peer) ask(call string) string {
	p.send(call)
	return p.receive()
}

func (p *peer) expect(call, want string) {
	p.t.Helper()
	require.Equal(p.t, want, p.ask(call), "%s: %s", p.name, call)
}

// command runs the build's automap command on the bed, requires that it succeeds, and returns its standard output.
func (b build) command(t *testing.T, bed *testbed.Bed, stdin string, args ...string) string {
	t.Helper()
	stdout, stderr, err := b.tryCommand(t, bed, stdin, args...)
	require.NoError(t, err, "%s: automap %s: %s%s", b.name, args, stdout, stderr)
	return stdout
}

// tryCommand is command for one that may fail.
func (b build) tryCommand(t *testing.T, bed *testbed.Bed, stdin string, args ...string) (stdout, stderr string, err error) {
	args = append(args, "--url", "redis://"+bed.Addr)
	if bed.Sharded {
		args = append(args, "--hash-tags")
	}
	var messages strings.Builder
	cmd := exec.CommandContext(t.Context(), filepath.Join(b.dir, "automap"), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &messages
	output, err := cmd.Output()
	return string(output), messages.String(), err
}

// check requires that neither build's command finds a problem in a collection.
func (both builds) check(t *testing.T, bed *testbed.Bed, collection string) {
	t.Helper()
	for _, b := range []build{both.release, both.current} {
		require.Contains(t, b.command(t, bed, "", "check", collection), "problems: 0,", b.name)
	}
}

// eachOrder runs a test with the release as the first build, and then as the second.
func (both builds) eachOrder(t *testing.T, bed *testbed.Bed, test func(t *testing.T, first, second build)) {
	run := func(first, second build) {
		bed.Reset()
		t.Run(first.name+" then "+second.name, func(t *testing.T) { test(t, first, second) })
	}
	run(both.release, both.current)
	run(both.current, both.release)
}
