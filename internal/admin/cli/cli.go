// Package cli is the automap command: its flags, its connection, its output and its exit codes.
// docs/cli.md is its manual.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/alecthomas/kong"

	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// The exit codes.
const (
	exitOK = iota
	exitFailed
	exitUsage
	exitNotFound
	exitProblems
	exitBadExport
)

// outputBuffer is the number of bytes that are written at a time.
const outputBuffer = 64 << 10

const description = `Inspect, move and check the objects that automap stores in Redis.

Exit codes: 0 done, 1 failed, 2 bad usage, 3 no such object, 4 problems in the stored data, 5 bad export file.`

type flags struct {
	URL            string  `name:"url" env:"REDIS_URL" placeholder:"URL" help:"The server, or any node of a cluster: redis://[user:password@]host[:port][/db], or rediss:// for TLS."`
	Prefix         string  `placeholder:"TEXT" help:"What the keys start with, as given to WithPrefix."`
	HashTags       bool    `help:"The keys have hash tags, as with WithHashTags. A cluster needs this or --hash-tags-before."`
	HashTagsBefore *string `placeholder:"SEP" help:"The hash tags end before SEP in the id, as with WithHashTagsBefore."`
	Eviction       bool    `help:"The collection is under WithEviction, so a root without its meta hash is no object."`
	AllowEmpty     bool    `help:"Accept a collection that has no objects under --prefix, even if it has some under another."`
	JSON           bool    `name:"json" help:"Print JSON Lines in place of text."`

	List   listCommand   `cmd:"" help:"List the collections on the server, with their flags and indexes."`
	Ls     lsCommand     `cmd:"" help:"List the ids of a collection."`
	Find   findCommand   `cmd:"" help:"List the ids of the objects that have some values in an index."`
	Get    getCommand    `cmd:"" help:"Print an object as JSON, with all its fields."`
	Tree   treeCommand   `cmd:"" help:"Draw the keys of an object, with type, length, memory and TTL."`
	Rm     rmCommand     `cmd:"" help:"Delete an object, with all its keys."`
	Export exportCommand `cmd:"" help:"Write a collection as JSON Lines, to standard output or a file."`
	Import importCommand `cmd:"" help:"Store the objects of an export, under the given prefix and hash tags."`
	Check  checkCommand  `cmd:"" help:"Report garbage, damage, faulty indexes and an unsafe eviction policy."`
}

func (f *flags) hashTags() (layout.HashTags, error) {
	switch {
	case f.HashTagsBefore == nil:
		return layout.HashTags{On: f.HashTags}, nil
	case *f.HashTagsBefore == "":
		return layout.HashTags{}, fault.New(fault.ErrInvalid, "--hash-tags-before needs a separator: use --hash-tags if the whole id is the tag")
	}
	return layout.HashTags{On: true, Before: *f.HashTagsBefore}, nil
}

// session is what a command runs in.
type session struct {
	*console
	ctx    context.Context
	stdin  io.Reader
	server *server
	db     admin.Database
}

// errProblems ends a command that has reported its problems one by one.
var errProblems = errors.New("there are problems")

// Run runs the command with the arguments that follow its name, and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &console{stdout: stdout, stderr: stderr, buffered: bufio.NewWriterSize(stdout, outputBuffer)}
	var f flags
	helped := false
	parser := kong.Must(&f, kong.Name("automap"), kong.Description(description), kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }))
	command, err := parser.Parse(args)
	if helped {
		return exitOK
	}
	if err != nil {
		out.warn("%s: see automap --help", withoutCredentials(err.Error()))
		return exitUsage
	}
	out.json = f.JSON
	err = execute(ctx, command, &f, stdin, out)
	if err != nil && !errors.Is(err, errProblems) {
		out.warn("%v", err)
	}
	return exitCode(err)
}

// execute connects to the server, and runs a command that has been parsed.
func execute(ctx context.Context, command *kong.Context, f *flags, stdin io.Reader, out *console) error {
	tags, err := f.hashTags()
	if err != nil {
		return err
	}
	options, err := parseURL(f.URL)
	if err != nil {
		return err
	}
	out.password = options.Password
	srv, err := connect(ctx, options)
	if err != nil {
		return err
	}
	defer srv.client.Close()
	db := admin.Database{
		Backend: goredis.New(srv.client), Prefix: f.Prefix, HashTags: tags, Eviction: f.Eviction, AllowEmpty: f.AllowEmpty,
		Warn:       func(message string) { out.warn("warning: %s", message) },
		FindExtras: srv.findExtras,
	}
	if _, lists := command.Selected().Target.Interface().(listCommand); !lists && db.Backend.Info().Sharded && !tags.On {
		return fault.New(fault.ErrInvalid, "the server is part of a cluster, where keys need hash tags: add --hash-tags or --hash-tags-before, as automap list shows")
	}
	if arg, ok := command.Selected().Target.Interface().(interface{ collectionName() string }); ok {
		collection, err := db.Collection(arg.collectionName())
		if err != nil {
			return err
		}
		command.Bind(collection)
	}
	err = command.Run(&session{console: out, ctx: ctx, stdin: stdin, server: srv, db: db})
	return cmp.Or(out.buffered.Flush(), err)
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, admin.ErrBadExport):
		return exitBadExport
	case errors.Is(err, fault.ErrNeedsReindex):
		return exitProblems
	case errors.Is(err, fault.ErrInvalid), errors.Is(err, fault.ErrTooLarge):
		return exitUsage
	case errors.Is(err, fault.ErrNotFound):
		return exitNotFound
	case errors.Is(err, errProblems), errors.Is(err, fault.ErrCorrupt):
		return exitProblems
	}
	return exitFailed
}
