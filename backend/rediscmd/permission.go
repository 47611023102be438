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

// denials is the commands, in lower case, the keys and the channels that an ACL denies.
type denials struct{ commands, keys, channels map[string]bool }

// report fills the fields that a Setup has for the denials.
func (d denials) report(req backend.InspectRequest, setup *backend.Setup) {
	among := func(asked []string, denied map[string]bool) (names []string) {
		for _, name := range asked {
			if denied[name] {
				names = append(names, name)
			}
		}
		return names
	}
	setup.DeniedCommands = slices.Sorted(maps.Keys(d.commands))
	setup.DeniedKeys, setup.DeniedChannels = among(req.Keys, d.keys), among(req.Channels, d.channels)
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
	keys, channels := in.request.Keys, in.request.Channels
	args := slices.Concat([]string{strconv.Itoa(len(keys)), strconv.Itoa(len(channels))}, keys, channels, commandSamples(in.request.Kinds))
	for _, key := range keys {
		eval := in.scriptCall("EVAL", inspectScript().source, key, args...)
		// This call only shows whether EVALSHA is allowed.
		evalSHA := in.scriptCall("EVALSHA", inspectScript().digest, key, "1", "0", key)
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
			switch what, name := pair[0].Text, pair[1].Text; what {
			case "key":
				denied.keys[name] = true
			case "channel":
				denied.channels[name] = true
			default:
				denied.commands[strings.ToLower(name)] = true
			}
		}
		return nil
	}
	return nil
}

// commandSamples returns a sample of each command that a plan or a scan can run, as lua/inspect.lua takes them. Of the
// optional kinds it covers those that are given.
func commandSamples(optional []backend.Kind) []string {
	// No row names these, since Scan and the routines run them. The script adds the command that reads a deadline.
	samples := []string{"+SCAN 0 COUNT 1", "+TIME", "+HVALS <key>"}
	for kind, r := range rows {
		if r.optional && !slices.Contains(optional, kind) {
			continue
		}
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
