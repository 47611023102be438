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
type replyBuffer struct{ buffer *[]byte }

var replyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// maxPooledReply keeps one large reply from holding its memory for good.
const maxPooledReply = 1 << 20

func (b *replyBuffer) open() *[]byte {
	if b.buffer == nil {
		b.buffer = replyBuffers.Get().(*[]byte)
	}
	return b.buffer
}

func (b *replyBuffer) Write(part []byte) (int, error) {
	buffer := b.open()
	*buffer = append(*buffer, part...)
	return len(part), nil
}

// ReadFrom spares go-redis a buffer of its own for each string. It gets a reader that is limited to the string's length.
func (b *replyBuffer) ReadFrom(r io.Reader) (int64, error) {
	buffer := b.open()
	if part, ok := r.(*io.LimitedReader); ok && part.N <= int64(cap(*buffer)-len(*buffer)) {
		n, err := io.ReadFull(part.R, (*buffer)[len(*buffer):][:part.N])
		*buffer, part.N = (*buffer)[:len(*buffer)+n], part.N-int64(n)
		return int64(n), err
	}
	growing := bytes.NewBuffer(*buffer)
	n, err := growing.ReadFrom(r)
	*buffer = growing.Bytes()
	return n, err
}

// take returns what has been collected, and starts afresh.
func (b *replyBuffer) take() string {
	if b.buffer == nil {
		return ""
	}
	raw := string(*b.buffer)
	if cap(*b.buffer) <= maxPooledReply {
		*b.buffer = (*b.buffer)[:0]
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
