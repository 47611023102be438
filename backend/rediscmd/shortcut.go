package rediscmd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

// shortcutKinds lists the ops that lua/shortcut.lua can run. The step of each is firstStep plus its position. The script
// relies on the order: the guards, then the writes that are no plain command, then those that cannot create a key.
// The ops on a stream come last.
var shortcutKinds = []backend.Kind{
	backend.HasType, backend.Outlives, backend.HEquals, backend.HAbsent, backend.Contains, backend.HContains,
	backend.Intact, backend.Listed,
	backend.InheritIfNone, backend.HFollow, backend.Enlist, backend.Publish, backend.ExpireIn,
	backend.Unlink, backend.HDel, backend.SRem, backend.ZRem,
	backend.HSet, backend.Set, backend.RPush, backend.IncrBy, backend.SAdd, backend.ZAdd, backend.ZIncrBy,
	backend.XAdd, backend.XCap,
}

// shortcutTypes lists the types that a key can be checked for. The digit of each is its position, and 0 means no check.
var shortcutTypes = []backend.KeyType{"", backend.TypeHash, backend.TypeString, backend.TypeList, backend.TypeSet, backend.TypeZSet, backend.TypeStream}

const (
	// The bytes of a program are printable. A digit counts from zeroDigit, and is below digitBase.
	firstStep, zeroDigit, digitBase = 'a', '0', 64
	// maxNames bounds the work of comparing the names of an Enlist with those of an Intact.
	maxNames = 32
)

// program is what is known of a write plan while its steps are spelled out for lua/shortcut.lua.
type program struct {
	// unfit says that the plan must take the general case.
	unfit bool
	// pastGuards says that one of the ops so far is no guard, created that one can create a key, and removed that one can
	// remove a key.
	pastGuards, created, removed bool
	// intact is the last of them that is an Intact.
	intact backend.Op
	// afterXAdd says that the last of them is an XAdd, on the key stream.
	afterXAdd bool
	stream    string
}

// appendStep appends the five bytes for an op, unless the plan is unfit.
func (p *program) appendStep(text []byte, r *row, op *encodedOp) []byte {
	if p.unfit {
		return text
	}
	step := slices.Index(shortcutKinds, op.Kind)
	p.unfit = step < 0 || op.key.position >= digitBase || op.words > chunk || !p.suits(r, op)
	p.pastGuards, p.created, p.removed = r.effect.isWrite(), p.created || r.effect == creates, p.removed || r.effect.canRemove()
	if op.Kind == backend.Intact {
		p.intact = op.Op
	}
	p.stream, p.afterXAdd = op.Key, op.Kind == backend.XAdd
	return append(text, printable(firstStep, step), printable(zeroDigit, op.key.position), printable(zeroDigit, slices.Index(shortcutTypes, op.verify)),
		printable(zeroDigit, op.words/digitBase), printable(zeroDigit, op.words%digitBase))
}

func printable(zero, n int) byte { return byte(zero + n) } //nolint:gosec // n is small in a plan that is fit.

// suits reports whether the shortcut can run an op of a kind that it knows, with those arguments and in that position.
func (p *program) suits(r *row, op *encodedOp) bool {
	switch op.Kind {
	case backend.HEquals:
		return len(op.Args) == 2
	case backend.HAbsent:
		return len(op.Args) == 1
	case backend.Outlives:
		// The shortcut goes on only if there is over a second left.
		return len(op.Args[0]) < len("1000")
	case backend.InheritIfNone:
		return !p.pastGuards
	case backend.HFollow:
		// The shortcut goes on only if the field is missing before the plan.
		return !op.key.written
	case backend.Intact:
		return len(op.Args) <= maxNames
	case backend.Enlist:
		// The shortcut goes on only if each named key is listed. It must then be sure that the key exists.
		unchecked := func(name string) bool { return !slices.Contains(p.intact.Args[1:], name) }
		return p.created && !p.removed && p.intact.Kind != "" &&
			op.Key == p.intact.Key && op.Args[0] == p.intact.Args[0] && !slices.ContainsFunc(op.Args[1:], unchecked)
	case backend.XCap:
		// The shortcut does not work out the named key, nor check its type.
		return p.afterXAdd && p.stream == namedKey(op.Op, 1)
	case backend.ExpireIn:
		// A deadline that could come during the script needs the care of the general case.
		return p.created && len(op.Args[0]) >= len("10000")
	default:
		// The server checks its memory at the first write alone, and only if that can add data.
		return p.created || r.effect == guards || r.effect == creates
	}
}

// shortcutGaps returns the names in lua/shortcut.lua that stand for steps, each followed by its value, and likewise the
// gaps for the expressions that turn a step into a command and a digit into a type.
func shortcutGaps() (gaps []string) {
	var commands, types []string
	for i, kind := range shortcutKinds {
		gaps = append(gaps, "STEP_"+strings.ToUpper(string(kind)), strconv.Itoa(firstStep+i))
		if r := rows[kind]; r.isCommand() {
			commands = append(commands, fmt.Sprintf("step == %d and '%s'", firstStep+i, r.name))
		}
	}
	for i, keyType := range shortcutTypes[1:] {
		types = append(types, fmt.Sprintf("keyType == %d and '%s'", zeroDigit+1+i, keyType))
	}
	firstCreate := slices.IndexFunc(shortcutKinds, func(kind backend.Kind) bool { return rows[kind].effect == creates })
	return append(gaps, "STEP_CREATES", strconv.Itoa(firstStep+firstCreate),
		"--[[GENERATED COMMANDS]]", strings.Join(commands, " or "), "--[[GENERATED TYPES]]", strings.Join(types, " or "))
}
