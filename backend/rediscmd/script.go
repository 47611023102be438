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
	readScript  = sync.OnceValue(func() script { return newScript("plan", "digest", "manifest", "guard", "quoted", "stream", "read") })
	writeScript = sync.OnceValue(func() script {
		return newScript("cap", "shortcut", "plan", "digest", "manifest", "guard", "admit", "write")
	})
)

type script struct {
	source, digest string
	// hasShortcut says that the script has lua/shortcut.lua, and so takes a program as its last argument.
	hasShortcut bool
}

func newScript(files ...string) script {
	var joined strings.Builder
	for _, name := range files {
		text, _ := luaFiles.ReadFile("lua/" + name + ".lua")
		joined.Write(text)
	}
	source := generatedLua().Replace(joined.String())
	sum := sha1.Sum([]byte(source)) //nolint:gosec // See the import.
	return script{source, hex.EncodeToString(sum[:]), slices.Contains(files, "shortcut")}
}

// generatedLua fills the gaps in the Lua files with the fields of the rows that are not sent with each op.
// It goes by the order of the kinds, so that every process has the same scripts.
func generatedLua() *strings.Replacer {
	var arithmetic, probes strings.Builder
	probed := map[string]bool{}
	for _, kind := range slices.Sorted(maps.Keys(rows)) {
		r := rows[kind]
		if r.arithmetic {
			fmt.Fprintf(&arithmetic, "%s = true, ", r.name)
		}
		if r.probes != nil && r.effect.isWrite() && !probed[r.name] {
			probed[r.name] = true
			fmt.Fprintf(&probes, "if name == '%s' then\n", r.name)
			for _, probe := range r.probes {
				fmt.Fprintf(&probes, "need(key, %t, '%s')\n", r.probeCreates, strings.ReplaceAll(probe, " ", "', '"))
			}
			probes.WriteString("return end\n")
		}
	}
	return strings.NewReplacer(append(shortcutGaps(), "--[[GENERATED ARITHMETIC]]", arithmetic.String(), "--[[GENERATED PROBES]]", probes.String())...)
}

// withSource turns a call by digest into one that carries the script, which the server then keeps.
func (s script) withSource(call Command) Command {
	call.Args = slices.Concat([]string{"EVAL", s.source}, call.Args[2:])
	return call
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
