package rediscmd

import (
	"crypto/sha1" //nolint:gosec // Redis names a script by its SHA-1.
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/automap/automap/backend"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// The two scripts are put together on first use, from files in lua/.
var (
	readScript  = sync.OnceValue(func() script { return newScript("plan", "digest", "manifest", "guard", "quoted", "read") })
	writeScript = sync.OnceValue(func() script {
		return newScript("shortcut", "plan", "digest", "manifest", "guard", "admit", "write")
	})
)

type script struct{ source, digest string }

func newScript(files ...string) script {
	var joined strings.Builder
	for _, name := range files {
		text, _ := luaFiles.ReadFile("lua/" + name + ".lua")
		joined.Write(text)
	}
	source := generatedLua().Replace(joined.String())
	sum := sha1.Sum([]byte(source)) //nolint:gosec // See the import.
	return script{source, hex.EncodeToString(sum[:])}
}

// generatedLua fills the two gaps in the Lua files with the fields of the rows that are not sent with each op.
// It goes by the order of the kinds, so that every process has the same scripts.
func generatedLua() *strings.Replacer {
	var arithmetic, probes strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(rows)) {
		r := rows[kind]
		if r.arithmetic {
			fmt.Fprintf(&arithmetic, "%s = true, ", r.name)
		}
		if r.probes != nil {
			fmt.Fprintf(&probes, "if name == '%s' then\n", r.name)
			for _, probe := range r.probes {
				fmt.Fprintf(&probes, "need(key, %t, '%s')\n", r.probeCreates, strings.ReplaceAll(probe, " ", "', '"))
			}
			probes.WriteString("return end\n")
		}
	}
	return strings.NewReplacer("--[[GENERATED ARITHMETIC]]", arithmetic.String(), "--[[GENERATED PROBES]]", probes.String())
}

// withSource turns a call by digest into one that carries the script, which the server then keeps.
func (s script) withSource(call Command) Command {
	call.Args = slices.Concat([]string{"EVAL", s.source}, call.Args[2:])
	return call
}

// call encodes valid ops in the form that lua/plan.lua describes. The checks are a plan's reads or guards.
func (s script) call(checks, writes []backend.Op, sharded bool) (Command, error) {
	var (
		keys     = make([]string, 0, 8)
		states   = map[string]keyState{}
		header   = make([]byte, 0, 512)
		values   = make([]string, 0, 16)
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
			// Up to the first write, a command's own WRONGTYPE stops the plan in time. Later ops need a check in advance.
			keyType := op.Kind.KeyType()
			var verify backend.KeyType
			if (wrote || r.overwrites) && !state.unlinked && state.verified != keyType {
				verify = keyType
			}
			before := len(values)
			values = r.appendArgs(values, op.Args)
			header = appendHeader(header, &r, state.position, len(values)-before, verify)
			wrote = wrote || r.effect.changesData()
			// The script splits a long op into several commands, so a removal can revisit its own key.
			revisits = revisits || state.maybeGone || r.effect.canRemove() && len(op.Args) > chunk
			states[op.Key] = state.after(r.effect, keyType)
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
	args := append(make([]string, 0, 4+len(keys)+len(values)+shortcutArgs), "EVALSHA", s.digest, strconv.Itoa(len(keys)))
	args = append(append(append(args, keys...), string(header)), values...)
	return Command{Args: args, KeyIndex: 3}, nil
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

// keyState is what the encoder knows about a key from the earlier ops of the plan.
type keyState struct {
	position  int             // in KEYS
	verified  backend.KeyType // the key has this type or is missing, or else the plan has failed
	unlinked  bool
	maybeGone bool
}

func (s keyState) after(e effect, keyType backend.KeyType) keyState {
	if keyType != "" {
		s.verified = keyType
	}
	s.unlinked = s.unlinked || e == unlinks
	s.maybeGone = s.maybeGone || e.canRemove()
	return s
}

func appendHeader(header []byte, r *row, key, args int, verify backend.KeyType) []byte {
	header = appendWord(header, r.name)
	header = strconv.AppendInt(append(header, ','), int64(key), 10)
	header = strconv.AppendInt(append(header, ','), int64(args), 10)
	header = appendWord(header, string(r.reply))
	if !r.effect.isWrite() {
		return header
	}
	header = appendWord(header, string(r.effect))
	if verify == "" {
		return append(header, ",false"...)
	}
	return appendWord(header, string(verify))
}

// appendWord appends a comma and a JSON string. The word needs no escaping.
func appendWord(header []byte, word string) []byte {
	return append(append(append(header, `,"`...), word...), '"')
}

// The first value of a script's reply.
const (
	statusDone      = "done"
	statusFailed    = "failed"
	statusWrongType = "wrongtype"
	statusBadNumber = "badnumber"
)

var errMalformed = errors.New("the server's reply has an unexpected form")

// outcome splits a script's reply into its status and the rest. It gives an error for an op that met bad data.
func outcome(reply backend.Reply, checks, writes []backend.Op) (string, backend.Reply, error) {
	if len(reply) == 0 {
		return "", nil, errMalformed
	}
	status, rest := reply[0].Text, reply[1:]
	if status != statusWrongType && status != statusBadNumber {
		return status, rest, nil
	}
	i, ok := leadingNumber(rest, len(checks)+len(writes))
	if !ok {
		return "", nil, errMalformed
	}
	op := slices.Concat(checks, writes)[i]
	if status == statusWrongType {
		return status, nil, typeError(op)
	}
	return status, nil, fmt.Errorf("%w: %s on key %q", backend.ErrBadNumber, op.Kind, op.Key)
}

// leadingNumber reads the first value as a natural number below limit.
func leadingNumber(reply backend.Reply, limit int) (int, bool) {
	if len(reply) == 0 {
		return 0, false
	}
	n, err := strconv.Atoi(reply[0].Text)
	return n, err == nil && 0 <= n && n < limit
}

func typeError(op backend.Op) error {
	return &backend.TypeError{Key: op.Key, Want: op.Kind.KeyType()}
}
