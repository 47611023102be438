package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/automap/automap/internal/admin"
)

// console is the command's output. No text passes through it that could control a terminal.
type console struct {
	stdout, stderr io.Writer
	// buffered writes to stdout.
	buffered *bufio.Writer
	json     bool
	// password is kept out of messages, since a server may quote a command that it refuses.
	password string
	bar      *progressbar.ProgressBar
}

// result prints a line of the answer: the value with --json, and otherwise the text.
func (c *console) result(value any, format string, args ...any) error {
	line := printable(fmt.Sprintf(format, args...))
	if c.json {
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		// U+FFFD, which stands for an invalid byte, is always escaped, since only some Go versions do so themselves.
		line = strings.ReplaceAll(admin.PrintableJSON(string(encoded)), string(utf8.RuneError), `\ufffd`)
	}
	_, err := c.buffered.WriteString(line + "\n")
	return err
}

// warn prints a message on standard error.
func (c *console) warn(format string, args ...any) {
	// The arguments that a server quotes are dropped: it truncates them, so a password there might not be matched.
	message, _, _ := strings.Cut(fmt.Sprintf(format, args...), ", with args beginning with")
	if c.password != "" {
		message = strings.ReplaceAll(message, c.password, "***")
	}
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	_, _ = fmt.Fprintln(c.stderr, "automap:", printable(message))
}

// printable escapes what a terminal would not show as it is.
func printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		text = text[size:]
		if r == utf8.RuneError || !strconv.IsPrint(r) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		out.WriteString(char)
	}
	return out.String()
}

// quoteIfAmbiguous returns an id or a key as it is, or quoted if it could be mistaken for another.
func quoteIfAmbiguous(text string) string {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != text || strings.TrimSpace(text) != text {
		return quoted
	}
	return text
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress returns a writer that shows on a terminal how many bytes it got, of a total that is -1 if unknown.
// The function ends the display.
func (c *console) progress(activity string, total int64) (io.Writer, func()) {
	if !isTerminal(c.stderr) {
		return io.Discard, func() {}
	}
	c.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(activity),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	return meter{c.bar}, func() {
		_ = c.bar.Finish()
		c.bar = nil
	}
}

// meter feeds a progress bar, whose errors must not end the job.
type meter struct{ bar *progressbar.ProgressBar }

func (m meter) Write(p []byte) (int, error) {
	_ = m.bar.Add(len(p))
	return len(p), nil
}
