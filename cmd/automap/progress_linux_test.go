package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/automap/automap/internal/redistest"
)

// terminal returns a pseudo-terminal, and a function that closes it and gives what it has shown.
func terminal(t *testing.T) (*os.File, func() string) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("there is no pseudo-terminal: %v", err)
	}
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	shown := make(chan string, 1)
	go func() {
		defer screen.Close()
		// The reading ends with an error, once the device is closed.
		text, _ := io.ReadAll(screen)
		shown <- string(text)
	}()
	return device, func() string {
		require.NoError(t, device.Close())
		return <-shown
	}
}

func TestProgressOnATerminal(t *testing.T) {
	server := redistest.Start(t)
	server.Must(t, "SET", "building:foo", `{"id":"foo"}`)
	output := ""
	for _, args := range [][]string{{"export", "building"}, {"import", "--prefix", "copy:"}} {
		device, shown := terminal(t)
		cmd, _ := command(t, "redis://"+server.Addr, args...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(output), device
		stdout, err := cmd.Output()
		require.NoError(t, err)
		require.Contains(t, shown(), args[0]+"ing")
		output = string(stdout)
	}
	require.Equal(t, "1 written, 0 present already, 0 refused, 0 expired\n", output)
}
