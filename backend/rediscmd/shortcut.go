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
var shortcutKinds = []backend.Kind{
	backend.HasType, backend.Outlives, backend.HEquals, backend.HAbsent, backend.Contains, backend.HContains,
	backend.InheritIfNone, backend.HFollow, backend.ExpireIn,
	backend.Unlink, backend.HDel, backend.SRem, backend.ZRem,
	backend.HSet, backend.Set, backend.RPush, backend.IncrBy, backend.SAdd, backend.ZAdd, backend.ZIncrBy,
}

// shortcutTypes lists the types that a key can be checked for. The digit of each is its position, and 0 means no check.
var shortcutTypes = []backend.KeyType{"", backend.TypeHash, backend.TypeString, backend.TypeList, backend.TypeSet, backend.TypeZSet}

const (
	// The bytes of a program are printable. A digit counts from zeroDigit, and is below digitBase.
	firstStep, zeroDigit, digitBase = 'a', '0', 64
	// maxSteps keeps the position of each key to one digit.
	maxSteps = digitBase - 1
)

// program is what is known of a write plan while its steps are spelled out for lua/shortcut.lua.
type program struct {
	// unfit says that the plan must take the general case.
	unfit bool
	// steps counts the ops so far. pastGuards says that one of them is no guard, and created that one can create a key.
	steps               int
	pastGuards, created bool
}

// appendStep appends the five bytes for an op, unless the plan is unfit.
func (p *program) appendStep(text []byte, r *row, op *encodedOp) []byte {
	if p.unfit {
		return text
	}
	step := slices.Index(shortcutKinds, op.Kind)
	p.unfit = step < 0 || p.steps == maxSteps || op.words > chunk || !p.suits(r, op)
	p.steps, p.pastGuards, p.created = p.steps+1, r.effect.isWrite(), p.created || r.effect == creates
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
