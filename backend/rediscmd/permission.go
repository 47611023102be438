package rediscmd

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/automap/automap/backend"
)

var inspectScript = sync.OnceValue(func() script { return newScript("inspect") })

// denials is the commands, in lower case, and the keys that an ACL denies.
type denials struct{ commands, keys map[string]bool }

// lists returns the denials as backend.Setup has them.
func (d denials) lists(asked []string) (commands, keys []string) {
	for _, key := range asked {
		if d.keys[key] {
			keys = append(keys, key)
		}
	}
	return slices.Sorted(maps.Keys(d.commands)), keys
}

// note records the command as denied if its answer says so, and reports whether it did. An error about another
// command, such as one that the client sends to connect, does not count.
func (d denials) note(cmd Command, answer Result) bool {
	if answer.Err == nil {
		return false
	}
	// The refusal of EXEC comes inside an EXECABORT.
	name, text := strings.ToLower(cmd.Args[0]), strings.ToLower(answer.Err.Error())
	if !strings.Contains(text, "noperm") || !strings.Contains(text, "'"+name+"'") {
		return false
	}
	d.commands[name] = true
	return true
}

func deniesKey(err error) bool {
	return code(err) == "NOPERM" && strings.Contains(err.Error(), "to access")
}

// findDenials adds to denied what the primary's ACL denies.
func (in inspection) findDenials(ctx context.Context, denied denials) error {
	if err := in.runScript(ctx, denied); err != nil {
		return err
	}
	// A script can neither run these commands nor, on Redis 6.2, ask about them. As they are sent here, they do nothing.
	var cmds []Command
	if !in.b.info.Sharded && !in.b.scriptReads {
		cmds = append(cmds, multi, exec)
	}
	if in.b.wait != nil {
		cmds = append(cmds, Command{Args: []string{"WAIT", "0", "1"}})
	}
	if len(cmds) == 0 {
		return nil
	}
	answers, err := in.b.ask(ctx, in.conn(), cmds...)
	for i, answer := range answers {
		denied.note(cmds[i], answer)
	}
	return err
}

// runScript runs lua/inspect.lua. If the key that it declares is denied, it tries the next.
func (in inspection) runScript(ctx context.Context, denied denials) error {
	args := slices.Concat([]string{strconv.Itoa(len(in.keys))}, in.keys, commandSamples())
	for _, key := range in.keys {
		eval := in.scriptCall("EVAL", inspectScript().source, key, args...)
		// This call only shows whether EVALSHA is allowed.
		evalSHA := in.scriptCall("EVALSHA", inspectScript().digest, key, "1", key)
		answers, err := in.b.ask(ctx, in.conn(), eval, evalSHA)
		if err != nil {
			return err
		}
		answer, answerBySHA := answers[0], answers[1]
		denied.note(evalSHA, answerBySHA)
		switch {
		case denied.note(eval, answer):
			return nil
		case in.routed && deniesKey(answer.Err):
			denied.keys[key] = true
			continue
		case answer.Err != nil:
			return answer.Err
		case len(answer.Reply)%2 != 0:
			return errMalformed
		}
		for pair := range slices.Chunk(answer.Reply, 2) {
			if what, name := pair[0].Text, pair[1].Text; what == "key" {
				denied.keys[name] = true
			} else {
				denied.commands[strings.ToLower(name)] = true
			}
		}
		return nil
	}
	return nil
}

// commandSamples returns a sample of each command that a plan or a scan can run, as lua/inspect.lua takes them.
func commandSamples() []string {
	// No row names these, since Scan and the routines run them. The script adds the command that reads a deadline.
	samples := []string{"+SCAN 0 COUNT 1", "+TIME", "+HVALS <key>"}
	for kind, r := range rows {
		if r.effect == reads && r.isCommand() {
			samples = append(samples, strings.Join(append([]string{"+" + r.name, "<key>"}, sampleArgs(kind, r)...), " "))
		}
		mark := "+"
		if r.probeCreates {
			mark = "-"
		}
		for _, probe := range r.probes {
			name, args, _ := strings.Cut(probe, " ")
			samples = append(samples, mark+name+" <key> "+args)
		}
	}
	slices.Sort(samples)
	return slices.Compact(samples)
}

// sampleArgs returns as many words as a read command takes after its key. The server counts them before it asks
// the ACL, and looks at their values only afterwards.
func sampleArgs(kind backend.Kind, r *row) []string {
	if r.args != nil {
		return strings.Fields(strings.NewReplacer(nextArg, "1", nextScore, "1").Replace(strings.Join(r.args, " ")))
	}
	const mostArgs = 8
	op := backend.Op{Kind: kind}
	for len(op.Args) < mostArgs && (backend.ReadPlan{Ops: []backend.Op{op}}).Validate() != nil {
		op.Args = append(op.Args, "1")
	}
	return op.Args
}
