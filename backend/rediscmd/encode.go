package rediscmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

// call encodes valid ops in the form that lua/plan.lua describes. The checks are a plan's reads or guards.
func (s script) call(checks, writes []backend.Op, sharded bool) (Command, error) {
	var (
		keys     = make([]string, 0, 8)
		states   = map[string]keyState{}
		header   = make([]byte, 0, 512)
		steps    = make([]byte, 0, 64)
		shortcut = program{unfit: len(writes) == 0}
		words    int  // the arguments of all ops
		wrote    bool // an earlier op changes data
		revisits bool // some command touches a key that an earlier one may have removed
	)
	for _, ops := range [][]backend.Op{checks, writes} {
		for _, op := range ops {
			r := rows[op.Kind]
			if !r.statesReply() {
				return Command{}, fmt.Errorf("%w: the row of kind %q in rediscmd states no reply", backend.ErrUnsupported, op.Kind)
			}
			state, known := states[op.Key]
			if !known {
				keys = append(keys, op.Key)
				state.position = len(keys)
			}
			next := encodedOp{Op: op, key: state, words: r.countWords(op.Args)}
			// Up to the first write, a command's own WRONGTYPE stops the plan in time. Later ops need a check in advance.
			if keyType := op.Kind.KeyType(); (wrote || r.ignoresType) && !state.free && state.verified != keyType {
				next.verify = keyType
			}
			header, steps = appendHeader(header, r, &next), shortcut.appendStep(steps, r, &next)
			words, wrote = words+next.words, wrote || r.effect.changesData()
			// The script splits a long op into several commands, so a removal can revisit its own key.
			revisits = revisits || state.maybeGone && r.effect != publishes || r.effect.canRemove() && len(op.Args) > chunk
			states[op.Key] = state.after(op, r.effect)
			if r.namesKeys {
				op.Args = op.Args[:len(op.Args)-r.afterNames]
				keys = declareNamed(keys, states, op)
				revisits = revisits || r.effect == creates && states[namedKey(op, 1)].maybeGone
			}
		}
	}
	header[0] = '['
	header = append(header, ']')

	if sharded {
		var err error
		if keys, err = slotKeys(keys, revisits); err != nil {
			return Command{}, err
		}
	}
	args := append(make([]string, 0, len(keys)+words+5), "EVALSHA", s.digest, strconv.Itoa(len(keys)))
	args = append(append(args, keys...), string(header))
	for _, ops := range [][]backend.Op{checks, writes} {
		for _, op := range ops {
			args = rows[op.Kind].appendArgs(args, op.Args)
		}
	}
	if s.hasShortcut && shortcut.unfit {
		args = append(args, "")
	} else if s.hasShortcut {
		args = append(args, string(steps))
	}
	return Command{Args: args, KeyIndex: 3}, nil
}

// encodedOp is an op, with what the encoder has worked out about it.
type encodedOp struct {
	backend.Op
	// key is the state of its key before it.
	key keyState
	// words is the number of arguments that the script gets for it.
	words int
	// verify is the type that its key must be checked for before the first write, or "".
	verify backend.KeyType
}

// namedKey returns the key that an argument of an op names.
func namedKey(op backend.Op, arg int) string {
	return strings.TrimSuffix(op.Key, op.Args[0]) + op.Args[arg]
}

// declareNamed appends the keys that an op names, unless the plan has them already.
func declareNamed(keys []string, states map[string]keyState, op backend.Op) []string {
	for arg := 1; arg < len(op.Args); arg++ {
		key := namedKey(op, arg)
		if _, known := states[key]; !known {
			keys = append(keys, key)
			states[key] = keyState{position: len(keys)}
		}
	}
	return keys
}

// keyState is what the encoder knows about a key from the earlier ops of a write plan.
type keyState struct {
	position  int             // in KEYS
	verified  backend.KeyType // the key has this type or is missing, or else the plan has failed
	free      bool            // the key was missing or has been unlinked, so it may be written as any type
	written   bool
	maybeGone bool
}

func (s keyState) after(op backend.Op, e effect) keyState {
	if keyType := op.Kind.KeyType(); keyType != "" {
		s.verified = keyType
	} else if op.Kind == backend.HasType {
		s.verified = backend.KeyType(op.Args[0])
	}
	s.free = s.free || e == unlinks || s.verified == backend.TypeNone
	s.written = s.written || e.changesData()
	s.maybeGone = s.maybeGone || e.canRemove()
	return s
}

func appendHeader(header []byte, r *row, op *encodedOp) []byte {
	header = appendWord(header, r.name)
	header = strconv.AppendInt(append(header, ','), int64(op.key.position), 10)
	header = strconv.AppendInt(append(header, ','), int64(op.words), 10)
	header = appendWord(header, string(r.reply))
	if !r.effect.isWrite() {
		return header
	}
	header = appendWord(header, string(r.effect))
	if op.verify == "" {
		return append(header, ",false"...)
	}
	return appendWord(header, string(op.verify))
}

// appendWord appends a comma and a JSON string. The word needs no escaping.
func appendWord(header []byte, word string) []byte {
	return append(append(append(header, `,"`...), word...), '"')
}
