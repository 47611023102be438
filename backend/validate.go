package backend

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// role says where in a plan a Kind belongs, and which rules of WritePlan.Validate apply to it. Each role is one bit.
type role int

const (
	read role = 1 << iota
	guard
	write
	fallible // a write that can fail on the data that it finds, so that no other write may share its plan
	unlink   // a write after which its key may be written as another type
	follower // does nothing without the writes around it, so that it may share a plan with a fallible one

	anyWrite = write | fallible | unlink | follower
)

// signature is what a valid op of one Kind looks like. Each letter of fixed stands for one argument, and those of
// repeated follow any number of times:
//
//	t  any text    n  a natural number below 2^53    f  a score             l  a bound on bytes
//	i  an int64    p  a positive one                 s  a bound on scores   o  the end of the op's own key
//	x  a stream id e  one that XPut takes
type signature struct {
	role            role
	key             KeyType
	fixed, repeated string
}

var signatures = map[Kind]signature{
	Type:             {read, "", "", ""},
	Deadline:         {read, "", "", ""},
	Get:              {read, TypeString, "", ""},
	HMGet:            {read, TypeHash, "t", "t"},
	HGetAll:          {read, TypeHash, "", ""},
	HLen:             {read, TypeHash, "", ""},
	HScan:            {read, TypeHash, "tp", ""},
	HScanQuoted:      {read, TypeHash, "tptn", ""},
	LRange:           {read, TypeList, "ii", ""},
	LLen:             {read, TypeList, "", ""},
	SMembers:         {read, TypeSet, "", ""},
	SIsMember:        {read, TypeSet, "t", ""},
	SCard:            {read, TypeSet, "", ""},
	SScan:            {read, TypeSet, "tp", ""},
	ZScore:           {read, TypeZSet, "t", ""},
	ZRank:            {read, TypeZSet, "t", ""},
	ZRevRank:         {read, TypeZSet, "t", ""},
	ZCard:            {read, TypeZSet, "", ""},
	ZRange:           {read, TypeZSet, "ii", ""},
	ZRevRange:        {read, TypeZSet, "ii", ""},
	ZRangeByScore:    {read, TypeZSet, "ssni", ""},
	ZRevRangeByScore: {read, TypeZSet, "ssni", ""},
	ZRangeByLex:      {read, TypeZSet, "llni", ""},
	ZRevRangeByLex:   {read, TypeZSet, "llni", ""},

	HasType:   {guard, "", "t", ""},
	Equals:    {guard, TypeString, "t", ""},
	Contains:  {guard, TypeString, "t", "t"},
	Between:   {guard, TypeString, "ii", ""},
	HEquals:   {guard, TypeHash, "tt", "tt"},
	HAbsent:   {guard, TypeHash, "t", "t"},
	HLenIs:    {guard, TypeHash, "n", ""},
	HContains: {guard, TypeHash, "tt", "t"},
	HLacks:    {guard, TypeHash, "tt", "t"},
	HAllLack:  {guard, TypeHash, "tn", ""},
	ZOnly:     {guard, TypeZSet, "ll", "t"},
	HasDigest: {guard, "", "t", ""},
	Outlives:  {guard, "", "n", ""},

	ZContains:     {guard, TypeZSet, "t", ""},
	ExpiresWithin: {guard, "", "n", ""},
	Intact:        {guard, TypeHash, "o", "t"},
	Listed:        {guard, TypeHash, "t", ""},

	Set:      {write, TypeString, "t", ""},
	IncrBy:   {fallible, TypeString, "i", ""},
	Unlink:   {unlink, "", "", ""},
	HSet:     {write, TypeHash, "tt", "tt"},
	HDel:     {write, TypeHash, "t", "t"},
	HPrepend: {write, TypeHash, "ttp", ""},
	HMax:     {write, TypeHash, "ti", ""},
	HFollow:  {write, TypeHash, "tttt", ""},
	HSetFrom: {write, TypeHash, "ottt", ""},
	RPush:    {write, TypeList, "t", "t"},
	SAdd:     {write, TypeSet, "t", "t"},
	SRem:     {write, TypeSet, "t", "t"},
	ZAdd:     {write, TypeZSet, "ft", "ft"},
	ZRem:     {write, TypeZSet, "t", "t"},
	ZIncrBy:  {fallible, TypeZSet, "ft", ""},

	Inherit:       {follower, "", "", ""},
	InheritIfNone: {follower, "", "", ""},
	ExpireAt:      {write, "", "p", ""},
	ExpireIn:      {write, "", "p", ""},
	ExpireAlong:   {write, "", "", ""},
	Persist:       {write, "", "", ""},

	Enlist: {follower, TypeHash, "o", "t"},

	ZRemRangeByScore: {write, TypeZSet, "ss", ""},
	IncrGuarded:      {write, TypeString, "i", ""},
	Publish:          {follower, "", "t", ""},

	XRange:    {read, TypeStream, "xxp", ""},
	XRevRange: {read, TypeStream, "xxp", ""},
	XLen:      {read, TypeStream, "", ""},
	XLastID:   {read, TypeStream, "", ""},
	XAdd:      {write, TypeStream, "t", "t"},
	XPut:      {write, TypeStream, "et", "et"},
	XDel:      {write, TypeStream, "x", "x"},
	XTrim:     {write, TypeStream, "x", ""},
	XCap:      {write, TypeHash, "ottp", ""},
}

// Validate checks that every op is a read or a guard with well-formed arguments. It returns ErrUnsupported for an
// unknown Kind, and otherwise ErrInvalidPlan. A driver calls it before it executes the plan.
func (p ReadPlan) Validate() error {
	for _, op := range p.Ops {
		if err := op.validate(read | guard); err != nil {
			return err
		}
	}
	return nil
}

// Validate is as ReadPlan.Validate. It also refuses a plan that could fail halfway: one in which IncrBy or ZIncrBy
// is not alone, one whose guards do not cover an IncrGuarded, or one that writes a key as two types with no Unlink between.
func (p WritePlan) Validate() error {
	for _, op := range p.Guards {
		if err := op.validate(guard); err != nil {
			return err
		}
	}
	writes, canFail, increments := 0, false, false
	types := map[string]KeyType{}
	for _, op := range p.Ops {
		if err := op.validate(anyWrite); err != nil {
			return err
		}
		sig := signatures[op.Kind]
		if sig.role != follower {
			writes++
		}
		canFail, increments = canFail || sig.role == fallible, increments || op.Kind == IncrGuarded
		if sig.role == unlink {
			delete(types, op.Key)
		} else if sig.key != "" {
			if had, ok := types[op.Key]; ok && had != sig.key {
				return fmt.Errorf("%w: key %q is written as a %s and as a %s", ErrInvalidPlan, op.Key, had, sig.key)
			}
			types[op.Key] = sig.key
		}
	}
	if canFail && writes > 1 {
		return fmt.Errorf("%w: an increment can fail, so it must be the only write", ErrInvalidPlan)
	}
	if increments {
		return p.validateIncrements()
	}
	return nil
}

// validateIncrements follows the least and the greatest number that each key can hold through the plan.
func (p WritePlan) validateIncrements() error {
	type bounds struct{ low, high int64 }
	number := func(arg string) int64 {
		n, _ := strconv.ParseInt(arg, 10, 64)
		return n
	}
	known := map[string]bounds{}
	for _, op := range p.Guards {
		if op.Kind != Between {
			continue
		}
		b := bounds{number(op.Args[0]), number(op.Args[1])}
		if earlier, ok := known[op.Key]; ok {
			b = bounds{max(b.low, earlier.low), min(b.high, earlier.high)}
		}
		known[op.Key] = b
	}
	for _, op := range p.Ops {
		if op.Kind != IncrGuarded {
			if signatures[op.Kind].role != follower {
				delete(known, op.Key)
			}
			continue
		}
		b, guarded := known[op.Key]
		if guarded && b.low > b.high {
			// The guard never holds.
			continue
		}
		delta := number(op.Args[0])
		if !guarded || delta > 0 && b.high > math.MaxInt64-delta || delta < 0 && b.low < math.MinInt64-delta {
			return fmt.Errorf("%w: no guard keeps the increment of key %q from failing", ErrInvalidPlan, op.Key)
		}
		known[op.Key] = bounds{b.low + delta, b.high + delta}
	}
	return nil
}

func (op Op) validate(allowed role) error {
	sig, ok := signatures[op.Kind]
	if !ok {
		return fmt.Errorf("%w: kind %q", ErrUnsupported, op.Kind)
	}
	if sig.role&allowed == 0 {
		return fmt.Errorf("%w: %s does not belong in this part of a plan", ErrInvalidPlan, op.Kind)
	}
	extra := len(op.Args) - len(sig.fixed)
	if extra < 0 || extra > 0 && (sig.repeated == "" || extra%len(sig.repeated) != 0) {
		return fmt.Errorf("%w: %s on key %q has %d arguments", ErrInvalidPlan, op.Kind, op.Key, len(op.Args))
	}
	for i, arg := range op.Args {
		var form byte
		if i < len(sig.fixed) {
			form = sig.fixed[i]
		} else {
			form = sig.repeated[(i-len(sig.fixed))%len(sig.repeated)]
		}
		if form != 't' && !op.wellFormed(form, arg) {
			return fmt.Errorf("%w: argument %d of %s on key %q is malformed", ErrInvalidPlan, i, op.Kind, op.Key)
		}
	}
	return nil
}

func (op Op) wellFormed(form byte, arg string) bool {
	switch form {
	case 'o':
		return strings.HasSuffix(op.Key, arg)
	case 'l':
		return arg == "-" || arg == "+" || strings.HasPrefix(arg, "[") || strings.HasPrefix(arg, "(")
	case 'x', 'e':
		first, second, _ := strings.Cut(arg, "-")
		millis, _ := strconv.ParseUint(first, 10, 64)
		sequence, _ := strconv.ParseUint(second, 10, 64)
		isID := arg == strconv.FormatUint(millis, 10)+"-"+strconv.FormatUint(sequence, 10)
		return isID && (form == 'x' || arg != "0-0" && millis <= math.MaxInt64)
	case 's':
		return op.wellFormed('f', strings.TrimPrefix(arg, "("))
	case 'f':
		// Go reads underscores in numbers and Redis does not.
		f, err := strconv.ParseFloat(arg, 64)
		return err == nil && !math.IsNaN(f) && !strings.Contains(arg, "_")
	}
	// Redis reads no sign "+" and no leading zero.
	n, err := strconv.ParseInt(arg, 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != arg {
		return false
	}
	return form == 'i' || n < 1<<53 && (n > 0 || n == 0 && form == 'n')
}
