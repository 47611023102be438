// Package backend is the contract between automap and a driver.
//
// automap turns objects into plans: plain lists of operations on keys. A driver executes plans and never sees a Go
// model. To support another Redis client, implement the smaller interface of package rediscmd instead. Package
// conformance checks a driver against everything promised here.
package backend

import (
	"context"
	"iter"
	"strconv"
	"time"
)

// Backend executes plans. It is safe for concurrent use, and does not change the plans that it is given.
// Keys and values are arbitrary bytes. A hash, list, set or sorted set with nothing in it does not exist. A stream does.
type Backend interface {
	// Info describes the backend. It does no I/O and always gives the same answer.
	Info() Info

	// Read executes each plan atomically, all in one round trip, and returns one result for each plan, in order.
	// A plan that is invalid or meets a key of the wrong type fails alone, in its result. The error is for a
	// failure of the whole call.
	Read(ctx context.Context, plans ...ReadPlan) ([]ReadResult, error)

	// Write checks the guards in order and, if all hold, applies every op, as one atomic step. A failed guard is
	// reported in the result, ahead of a wrong type later in the plan, and is not an error.
	//
	// The plan is sent at most once. An error that matches ErrNotApplied says that nothing was written, and
	// ErrNotReplicated that everything was. After any other error the outcome is unknown.
	Write(ctx context.Context, plan WritePlan) (WriteResult, error)

	// Scan yields, in any order and at least once, each matching key that exists for the whole scan.
	// It stops after yielding an error.
	Scan(ctx context.Context, req ScanRequest) iter.Seq2[string, error]
}

// Info describes a backend.
type Info struct {
	// Sharded says that the keys of one plan must share a Redis Cluster hash tag. Other plans are ErrUnsupported.
	Sharded bool
	// Replicated says that Write waits for replicas, and so can return ErrNotReplicated.
	Replicated bool
	// Kinds lists what the backend can execute, with at least Get, Set and Unlink. automap sends nothing else.
	Kinds []Kind
	// Err, if set, says why the backend cannot keep the contract. automap.NewRepository returns it.
	Err error
	// Caches says that a plan with AllowStale may be answered without the server.
	Caches bool
	// Clock, if set, is the one by which the backend's keys expire. A repository then takes its time from it.
	Clock Clock
	// Inspector, if set, serves automap.Check.
	Inspector Inspector
	// Subscriber, if set, receives what Publish sends. Without it, watchers only poll.
	Subscriber Subscriber
}

// Inspector asks how the server is set up.
type Inspector interface {
	// Inspect changes no data. A server that cannot be reached is an error, and one that declines to tell is not.
	Inspect(ctx context.Context, req InspectRequest) (Setup, error)
}

// Clock tells the time.
type Clock interface{ Now() time.Time }

// InspectRequest says what a backend is to be used for.
type InspectRequest struct {
	// Keys has at least one sample of the keys that plans will name. They need not exist, or share a hash tag.
	Keys []string
	// Kinds lists the optional kinds that plans will have. What the ops on a stream and ZRemRangeByScore need is reported
	// as denied only for those that are listed.
	Kinds []Kind
	// Channels has samples of the channels that will be published and subscribed to, if any.
	Channels []string
}

// Setup is what a server tells about itself. What it does not tell is left empty. Of several shards, it describes
// the worst.
type Setup struct {
	// EvictionPolicy names the policy by which a full server removes keys, and is empty if it removes none. Under a
	// name that starts with "volatile-" only keys with a deadline can go, and under another any key can.
	EvictionPolicy string
	// DeniedCommands lists the commands that the driver needs and its user may not run, in lower case and sorted.
	DeniedCommands []string
	// DeniedKeys lists the keys of the request that the user may not both read and write, in the request's order.
	DeniedKeys []string
	// DeniedChannels likewise lists the channels to which the user may not both publish and subscribe.
	DeniedChannels []string
	// SplitsPlans says that keys which one plan may name are on different servers: those of one hash tag if the backend
	// is Sharded, and otherwise any. The other fields may then be empty.
	SplitsPlans bool
}

// Op is one read, guard or write. Its Kind gives the meaning of Args and of the reply.
type Op struct {
	Kind Kind
	Key  string
	Args []string
}

// ReadPlan is a list of reads that see one state. It may hold guards too: each replies "1" if it holds, else "0".
type ReadPlan struct {
	Ops []Op
	// AllowStale permits an answer from a client-side cache that the server invalidates. A driver may ignore it.
	// The data is then from one earlier state, though the reply to a Type may be from another.
	AllowStale bool
	// NoWait says that the caller tries again by itself. A driver that would wait for the plan's server, as while its slot
	// migrates, should fail the plan alone instead, so that the other plans are answered. If trying again cannot help, as
	// when the user lacks a permission, the plan's error should match ErrUnsupported. A driver may ignore it.
	NoWait bool
}

// ReadResult holds a reply for each op of a ReadPlan, or else an error.
type ReadResult struct {
	Replies []Reply
	Err     error
}

// WritePlan is a list of writes, and the guards that must hold before them. Either list may be empty.
type WritePlan struct {
	Guards []Op
	Ops    []Op
}

// WriteResult holds a reply for each op of a WritePlan, or else the first guard that failed.
type WriteResult struct {
	Failed  *FailedGuard
	Replies []Reply
}

// FailedGuard says why a WritePlan was not applied.
type FailedGuard struct {
	// Index is the guard's position in WritePlan.Guards.
	Index int
	// Saw is what the guard found. It is empty unless the guard's Kind says otherwise.
	Saw Reply
}

// ScanRequest selects keys.
type ScanRequest struct {
	// Prefix is matched byte for byte. It is not a pattern.
	Prefix string
}

// Reply is the answer to one op, as a flat list. Integers are in decimal. A score is any text that
// strconv.ParseFloat reads as the exact number.
type Reply []Value

// Value is a string, or the absence of one.
type Value struct {
	Text    string
	Present bool
}

// Text returns the Value that holds s.
func Text(s string) Value { return Value{Text: s, Present: true} }

// Int returns the Value that holds n.
func Int(n int64) Value { return Text(strconv.FormatInt(n, 10)) }

// Dump is the content of a store, by key. Tests compare dumps.
type Dump map[string]Entry

// Entry is the content of one key. Of the fields that hold data, only the one for its type is set.
type Entry struct {
	Type   KeyType
	String string
	Hash   map[string]string
	List   []string
	// Set is sorted.
	Set  []string
	ZSet map[string]float64
	// Deadline is in Unix milliseconds, or 0 for none.
	Deadline int64
	// Stream is in the order of the ids, and nil for a stream with no entry. LastID is as XLastID replies it.
	Stream []StreamEntry
	LastID string
}

// StreamEntry is one entry of a stream.
type StreamEntry struct{ ID, Value string }
