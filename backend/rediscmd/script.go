package rediscmd

import (
	"crypto/sha1" //nolint:gosec // Redis names a script by its SHA-1.
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

var (
	//go:embed lua/plan.lua
	planLua string
	//go:embed lua/digest.lua
	digestLua string
	//go:embed lua/guard.lua
	guardLua string
	//go:embed lua/read.lua
	readLua string
	//go:embed lua/shortcut.lua
	shortcutLua string
	//go:embed lua/admit.lua
	admitLua string
	//go:embed lua/write.lua
	writeLua string
)

// chunk is the most arguments that the scripts give to one command.
const chunk = 1000

type script struct{ source, digest string }

func newScript(parts ...string) script {
	source := strings.Join(parts, "\n")
	sum := sha1.Sum([]byte(source)) //nolint:gosec // See the import.
	return script{source, hex.EncodeToString(sum[:])}
}

// withSource turns a call by digest into one that carries the script, which the server then keeps.
func (s script) withSource(call Command) Command {
	call.Args = slices.Concat([]string{"EVAL", s.source}, call.Args[2:])
	return call
}

// call encodes valid ops in the form that lua/plan.lua describes. Reads count as checks.
func (s script) call(checks, writes []backend.Op, sharded bool) (Command, error) {
	var (
		keys     = make([]string, 0, 8)
		states   = map[string]keyState{}
		header   = make([]byte, 0, 256)
		values   = make([]string, 0, 16)
		wrote    bool
		revisits bool
	)
	for part, ops := range [][]backend.Op{checks, writes} {
		for _, op := range ops {
			state, known := states[op.Key]
			if !known {
				keys = append(keys, op.Key)
				state.position = len(keys)
			}
			t, verify := kinds[op.Kind], op.Kind.KeyType()
			// A read or the first write meets a wrong type in good time by itself, but SET would overwrite it.
			if part == 0 || state.unlinked || state.verified == verify || !wrote && op.Kind != backend.Set {
				verify = ""
			}
			before := len(values)
			values = appendArgs(values, op)
			header = appendHeader(header, t, state.position, len(values)-before, verify)
			wrote = wrote || part == 1 && op.Kind != backend.Inherit && op.Kind != backend.InheritIfNone
			// The script splits a long op into several commands, so a removal can revisit its own key.
			revisits = revisits || state.maybeGone || t.role == removes && len(op.Args) > chunk
			states[op.Key] = state.after(op.Kind)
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

// keyState is what the ops so far tell about a key.
type keyState struct {
	position  int             // in KEYS
	verified  backend.KeyType // the key has this type or is missing, or else the plan has failed
	unlinked  bool
	maybeGone bool
}

func (s keyState) after(kind backend.Kind) keyState {
	if want := kind.KeyType(); want != "" {
		s.verified = want
	}
	s.unlinked = s.unlinked || kind == backend.Unlink
	s.maybeGone = s.maybeGone || kinds[kind].role == removes
	return s
}

func appendHeader(header []byte, t translation, key, args int, verify backend.KeyType) []byte {
	header = append(append(append(header, `,"`...), t.name...), `",`...)
	header = append(strconv.AppendInt(header, int64(key), 10), ',')
	header = append(strconv.AppendInt(header, int64(args), 10), ',', byte(t.role), ',')
	if verify == "" {
		return append(header, "false"...)
	}
	return append(append(append(header, '"'), verify...), '"')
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
