package goredis

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/backend/rediscmd"
)

// rawRead is a command of a pipeline whose reply the driver decodes. To go-redis, a raw reply that holds an error is
// a success, so rawRead sets the error itself, in time for the application's hooks to see it.
type rawRead struct {
	*redis.RawWriteToCmd
	exec bool

	raw      replyBuffer
	answer   rediscmd.Result
	answered bool // a reply has come
	refused  bool // answer holds an error of the server
}

func (r *rawRead) init(ctx context.Context, cmd rediscmd.Command) {
	r.RawWriteToCmd, r.exec = redis.NewRawWriteToCmd(ctx, &r.raw, arguments(cmd)...), cmd.Args[0] == "EXEC"
}

// SetErr is what a pipeline calls when it has read the command's reply, or failed to. It calls it again at its end.
func (r *rawRead) SetErr(err error) {
	if raw := r.raw.take(); err == nil && raw != "" {
		r.answer, r.answered = parse(raw, r.exec), true
		err = refusal(r.answer)
		r.refused = err != nil
	}
	r.RawWriteToCmd.SetErr(err)
}

// replyBuffer collects a reply in a pooled buffer. Growing a new one for each would allocate several times its size.
type replyBuffer struct{ buffer *bytes.Buffer }

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// maxPooledReply keeps one large reply from holding its memory for good.
const maxPooledReply = 1 << 20

func (b *replyBuffer) open() *bytes.Buffer {
	if b.buffer == nil {
		b.buffer = replyBuffers.Get().(*bytes.Buffer)
	}
	return b.buffer
}

func (b *replyBuffer) Write(part []byte) (int, error) { return b.open().Write(part) }

// ReadFrom spares go-redis a buffer of its own for each string.
func (b *replyBuffer) ReadFrom(r io.Reader) (int64, error) { return b.open().ReadFrom(r) }

// take returns what has been collected, and starts afresh.
func (b *replyBuffer) take() string {
	if b.buffer == nil {
		return ""
	}
	raw := b.buffer.String()
	if b.buffer.Cap() <= maxPooledReply {
		b.buffer.Reset()
		replyBuffers.Put(b.buffer)
	}
	b.buffer = nil
	return raw
}

// NoRetry leaves it to rediscmd to decide what follows an error of the server. go-redis may still resend a read that
// got no answer.
func (r *rawRead) NoRetry() bool { return r.refused }

// refusal returns the server's error in an answer. For EXEC, that is the first one in the transaction.
func refusal(answer rediscmd.Result) error {
	if text, ok := answer.Err.(rediscmd.ServerError); ok { //nolint:errorlint // parse never wraps it.
		return replyError(text)
	}
	for _, queued := range answer.Exec {
		if err := refusal(queued); err != nil {
			return err
		}
	}
	return nil
}

// replyError is a redis.Error, by which go-redis knows that the connection is sound.
type replyError string

func (e replyError) Error() string { return string(e) }

func (replyError) RedisError() {}
