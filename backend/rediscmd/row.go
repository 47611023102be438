package rediscmd

import (
	"math"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

// row is all that this package and its scripts know about one Kind.
type row struct {
	// name is a Redis command, or a routine of the scripts if reply is byRoutine or verdict.
	name   string
	effect effect
	reply  replyForm
	// args lays out the words after the key: keywords, and nextArg or nextScore for each argument of the op. The
	// layout repeats until the op's arguments are used up. Without one, they are sent as they are.
	args []string
	// probes has a sample of each command that a write runs, reads too, without its key. With it lua/admit.lua asks
	// whether the ACL allows that command. Redis 6.2 can only be asked by running the sample, so it should leave a missing
	// key missing. If no arguments achieve that, probeCreates is set, and the script removes the key.
	probes       []string
	probeCreates bool
	// optional says that Inspect asks about the op's commands only if its request lists the kind. A read that is a routine
	// has probes for that alone, in which "|" joins a command and its subcommand.
	optional bool
	// ignoresType says that the op would change data though its key has another type, where other ops first fail with
	// WRONGTYPE. So the type is checked in advance even for a plan's first write.
	ignoresType bool
	// namesKeys says that the arguments name further keys, as those of backend.Intact do. The script declares them.
	// afterNames is the number of arguments at the end that name none.
	namesKeys  bool
	afterNames int
	// arithmetic says that the op can fail with backend.ErrBadNumber.
	arithmetic bool
	// fromPTTL, if set, derives a routine's reply from the answer to PTTL, which spares a read plan the script.
	fromPTTL func(pttl backend.Reply, op backend.Op) backend.Reply
}

// effect is what an op does to its key. The write script tests for these texts.
type effect string

const (
	reads    effect = "read"
	guards   effect = "guard"
	creates  effect = "create"  // can create the key, so it needs memory, and the key takes an inherited deadline
	edits    effect = "edit"    // can neither create nor remove the key
	shrinks  effect = "shrink"  // removes the key if it leaves it empty
	unlinks  effect = "unlink"  // removes the key, so that later ops may write it as any type
	expires  effect = "expire"  // sets the key's deadline, so it needs the clock, and can remove the key
	inherits effect = "inherit" // changes nothing, and hands the key's deadline to the ops after it

	publishes effect = "publish" // does not touch the key
)

func (e effect) isWrite() bool { return e != reads && e != guards }

func (e effect) changesData() bool { return e.isWrite() && e != inherits && e != publishes }

func (e effect) canRemove() bool { return e == shrinks || e == unlinks || e == expires }

// replyForm says how a script gets an op's reply. The scripts test for these texts.
//
// Lua passes only a few thousand arguments in one call. So a command that takes any number of them needs one of the
// forms that end in Chunks: the script then runs it once for each chunk of the arguments, and combines the answers.
type replyForm string

const (
	// For guards.
	verdict replyForm = "guard" // the op is Lua code, which says whether it holds

	// For reads and writes.
	byRoutine replyForm = "routine" // the op is Lua code, which gives the reply
	oneValue  replyForm = "value"   // the command's string, null, or integer below 2^53

	// For reads.
	statusText   replyForm = "status" // the text of the command's status, such as TYPE gives
	array        replyForm = "array"  // the command's array, flattened; one that holds arrays must end with one
	joinedChunks replyForm = "joined" // one value for each argument: the arrays of all chunks, in order

	// For writes.
	noReply      replyForm = "none"  // empty, whatever the command answers
	storedInt64  replyForm = "int64" // the integer that the command leaves in the key, with all its 64 bits
	sumOfChunks  replyForm = "sum"   // the sum of the integers of all chunks
	lastOfChunks replyForm = "last"  // the integer of the last chunk
)

// chunk is the most arguments that the scripts give to one command. It is even, so that pairs stay together.
const chunk = 1000

// statesReply reports whether there is a row, and it has a form of reply that the script for its effect knows.
func (r *row) statesReply() bool {
	if r == nil {
		return false
	}
	switch r.reply {
	case verdict:
		return r.effect == guards
	case byRoutine:
		return r.effect != guards
	case oneValue:
		return r.effect == reads || r.effect.changesData()
	case statusText, array, joinedChunks:
		return r.effect == reads
	case noReply, storedInt64, sumOfChunks, lastOfChunks:
		return r.effect.changesData()
	}
	return false
}

func (r *row) isCommand() bool { return r.reply != byRoutine && r.reply != verdict && r.statesReply() }

// The placeholders of row.args.
const (
	nextArg   = "<arg>"
	nextScore = "<score>" // a score, or a bound on scores
)

// appendArgs appends the words that follow the key, for the arguments of a valid op.
func (r *row) appendArgs(dst, args []string) []string {
	if r.args == nil {
		return append(dst, args...)
	}
	for len(args) > 0 {
		for _, word := range r.args {
			switch word {
			case nextArg:
				word, args = args[0], args[1:]
			case nextScore:
				word, args = respellScore(args[0]), args[1:]
			}
			dst = append(dst, word)
		}
	}
	return dst
}

// countWords returns how many words appendArgs appends.
func (r *row) countWords(args []string) int {
	placeholders := 0
	for _, word := range r.args {
		if word == nextArg || word == nextScore {
			placeholders++
		}
	}
	if placeholders == 0 {
		return len(args)
	}
	return len(args) / placeholders * len(r.args)
}

// respellScore writes a score or a bound as Redis reads it. Go accepts spellings that Redis would refuse halfway
// through a plan.
func respellScore(text string) string {
	if number, open := strings.CutPrefix(text, "("); open {
		return "(" + respellScore(number)
	}
	f, _ := strconv.ParseFloat(text, 64)
	switch {
	case math.IsInf(f, 1):
		return "+inf"
	case math.IsInf(f, -1):
		return "-inf"
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}
