package rediscmd

import (
	"context"

	"github.com/automap/automap/backend"
)

// Conn sends commands through a Redis client. It is safe for concurrent use. It need not understand any command
// but EXEC, and need not retry or follow a cluster's redirections, provided that it learns the new topology from them.
//
// A method should return when its context ends. It need not check the context first, or wrap its error. If the
// connection breaks halfway, it keeps the results that came, and gives the error to each command that has none.
type Conn interface {
	// Info describes the connection. New calls it once.
	Info() ConnInfo

	// Pipeline sends commands that change no data to the primary, in one round trip, and returns a result for each.
	// It may send them more than once. Unless the Conn is sharded, they go in order over one connection, since they
	// can include MULTI and EXEC. If it is sharded, each goes to the primary of its key.
	Pipeline(ctx context.Context, cmds []Command) []Result

	// Once sends commands in order over one connection to the primary of the first command's key, and returns a
	// result for each. Whatever the client's retry settings, it never resends a command that the server may have
	// executed. An error that proves that the command was not sent may be marked by backend.NotApplied.
	// With Config.Replicas the last command is WAIT, so the client's read timeout must exceed Config.ReplicaTimeout.
	//
	// It also carries the reads that may close their connection or draw a redirection. Only on a Conn that is not
	// sharded can such a command have no key.
	Once(ctx context.Context, cmds []Command) []Result

	// Primaries returns a Conn to each primary of a sharded deployment, of which only Pipeline is used.
	// It is not called on a Conn that is not sharded.
	Primaries(ctx context.Context) ([]Conn, error)
}

// ConnInfo describes a Conn. The zero value is a usable connection to one primary.
type ConnInfo struct {
	// Sharded says that keys are spread over primaries by hash slot, as in Redis Cluster.
	Sharded bool
	// Caches says that the Conn has a client-side cache. Only then is Command.AllowStale ever set.
	Caches bool
	// Err, if set, says why the Conn cannot keep its promises. None of its other methods is then called.
	Err error
	// Subscriber, if set, uses SUBSCRIBE on a connection of its own. Without it, watchers only poll.
	Subscriber backend.Subscriber
}

// Command is one Redis command.
type Command struct {
	// Args is the command's name, in upper case, and its arguments. A Conn does not change it.
	Args []string
	// KeyIndex is the position in Args of the first key, or 0 if there is none. On a sharded Conn, all the keys of a
	// command are in one slot.
	KeyIndex int
	// AllowStale permits an answer from a client-side cache. Such a command reads one key and is outside any MULTI.
	AllowStale bool
}

// Result is the answer to a Command. At most one field is set.
type Result struct {
	// Reply holds the strings, numbers and nulls of the answer, in order, however they were nested. A null is an
	// absent value, a status such as OK is a string, and a map gives each key followed by its value.
	Reply backend.Reply
	// Exec is for EXEC only, and holds the result of each command of the transaction.
	Exec []Result
	// Err is a ServerError if the server answered with an error. Any other error means that no answer came.
	// An error nested in any answer but that of EXEC is the error of the whole answer.
	Err error
}

// ServerError is the text of an error reply, such as "NOSCRIPT No matching script". A leading "ERR " is optional.
type ServerError string

func (e ServerError) Error() string { return string(e) }
