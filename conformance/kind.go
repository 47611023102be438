package conformance

import (
	"slices"

	"github.com/automap/automap/backend"
)

// call is the key and the arguments of an example.
type call struct {
	key  string
	args []string
}

func on(key string, args ...string) call { return call{key, args} }

func (c call) as(kind backend.Kind) backend.Op { return op(kind, c.key, c.args...) }

type example interface {
	as(backend.Kind) backend.Op
}

// kindRule says what one Kind does, with examples on the fixture.
type kindRule[E example] struct {
	kind     backend.Kind
	rule     string
	examples []E
}

func (r kindRule[E]) ops() []backend.Op {
	ops := make([]backend.Op, len(r.examples))
	for i, e := range r.examples {
		ops[i] = e.as(r.kind)
	}
	return ops
}

// kindCases makes a case of each rule.
func kindCases[E example](rules []kindRule[E], check func(*store, kindRule[E])) []testCase {
	all := make([]testCase, len(rules))
	for i, r := range rules {
		all[i] = testCase{"kind/" + string(r.kind), r.rule, func(s *store) { check(s, r) }}
	}
	return all
}

// samples returns one valid op for each Kind.
func samples[E example](rules []kindRule[E]) []backend.Op {
	ops := make([]backend.Op, len(rules))
	for i, r := range rules {
		ops[i] = r.examples[0].as(r.kind)
	}
	return ops
}

// readSamples and writeSamples have the ops on a stream too, so they are for plans that must be refused. No sample is an
// IncrGuarded, since that is not valid without its guard.
func readSamples() []backend.Op { return samples(slices.Concat(readRules(), streamReadRules())) }

func writeSamples() []backend.Op {
	return append(samples(slices.Concat(writeRules(), streamWriteRules())), capping(missingKey, streamKey, 1))
}

// declared returns those of the ops that the driver can execute.
func (s *store) declared(ops []backend.Op) []backend.Op {
	return slices.DeleteFunc(ops, func(o backend.Op) bool { return !s.declares(o.Kind) })
}

// afterMark returns a plan that writes markKey and then o, so that a driver which applies half of it leaves a trace.
// If o must be the only write of its plan, as an increment must, the plan is just o.
func afterMark(o backend.Op) backend.WritePlan {
	if plan := writing(mark(), o); plan.Validate() == nil {
		return plan
	}
	return writing(o)
}
