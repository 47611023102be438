package session

import (
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
)

// Query is a read op, and what takes its reply. With queries, no code has to know the position of a reply:
//
//	var size, first Reply
//	err := s.Ask(size.To(layout.Op(backend.ZCard, key)), first.To(layout.Op(backend.ZRange, key, "0", "0")))
type Query struct {
	Op   backend.Op
	Take func(Reply)
	// into stands in for Take in a query from To, and saves allocating a function.
	into *Reply
}

// Reply is the answer to one op. Its methods read the first value.
type Reply struct{ Values backend.Reply }

// To returns the query that makes r the reply to op.
func (r *Reply) To(op backend.Op) Query { return Query{Op: op, into: r} }

// Present reports whether there is a value.
func (r Reply) Present() bool { return len(r.Values) > 0 && r.Values[0].Present }

// Text returns the value, or "" if there is none.
func (r Reply) Text() string {
	if !r.Present() {
		return ""
	}
	return r.Values[0].Text
}

// Int returns the value as a number, or 0 if there is none.
func (r Reply) Int() int64 {
	n, _ := strconv.ParseInt(r.Text(), 10, 64)
	return n
}

// KeyType reads the reply to a Type.
func (r Reply) KeyType() backend.KeyType { return backend.KeyType(r.Text()) }

// Exists reads the reply to a Type, and reports whether the key is there.
func (r Reply) Exists() bool { return r.KeyType() != backend.TypeNone }

// Holds reads the reply to a guard.
func (r Reply) Holds() bool { return r.Text() == "1" }

// Guards returns queries that set *hold to whether all the guards hold. They may be asked again.
func Guards(hold *bool, guards ...backend.Op) []Query {
	*hold = true
	queries := make([]Query, len(guards))
	for i, guard := range guards {
		queries[i] = Query{Op: guard, Take: func(r Reply) { *hold = (i == 0 || *hold) && r.Holds() }}
	}
	return queries
}

// Reader runs the ops of one plan atomically. Session.Read is the plain one, and others add checks to each plan.
type Reader func(ops ...backend.Op) ([]backend.Reply, error)

// Ask runs queries as one plan.
func (read Reader) Ask(queries ...Query) error {
	replies, err := read(OpsOf(queries)...)
	Deliver(queries, replies)
	return err
}

// One runs one op.
func (read Reader) One(op backend.Op) (Reply, error) {
	replies, err := read(op)
	if err != nil {
		return Reply{}, err
	}
	return Reply{replies[0]}, nil
}

// Ask runs queries as one plan.
func (s *Session) Ask(queries ...Query) error { return Reader(s.Read).Ask(queries...) }

// One runs one op.
func (s *Session) One(op backend.Op) (Reply, error) { return Reader(s.Read).One(op) }

// AskEach runs n plans in one round trip. A plan that meets a key of the wrong type gets no replies, and has that
// error at its position in wrongTypes. Any other error fails them all.
func (s *Session) AskEach(n int, plan func(i int) []Query) (wrongTypes []error, err error) {
	queries, plans := make([][]Query, n), make([]backend.ReadPlan, n)
	for i := range n {
		queries[i] = plan(i)
		plans[i].Ops = OpsOf(queries[i])
	}
	results, err := s.ReadEach(plans)
	wrongTypes = make([]error, len(results))
	for i, result := range results {
		if result.Err != nil && !fault.IsWrongType(result.Err) {
			return nil, result.Err
		}
		wrongTypes[i] = result.Err
		Deliver(queries[i], result.Replies)
	}
	return wrongTypes, err
}

// OpsOf returns the op of each query.
func OpsOf(queries []Query) []backend.Op {
	ops := make([]backend.Op, len(queries))
	for i, q := range queries {
		ops[i] = q.Op
	}
	return ops
}

// Deliver gives each query its reply.
func Deliver(queries []Query, replies []backend.Reply) {
	for i, reply := range replies {
		if q := &queries[i]; q.into != nil {
			q.into.Values = reply
		} else {
			q.Take(Reply{reply})
		}
	}
}
