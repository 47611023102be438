// Automap inspects, moves and checks the objects that package automap stores in Redis. It needs no Go model.
//
// Run automap --help for the commands. docs/cli.md is the manual.
package main

import (
	"context"
	"os"

	"github.com/redis/go-redis/v9/logging"

	"github.com/automap/automap/internal/admin/cli"
)

func main() { os.Exit(run()) }

func run() int {
	// The client would print each failed dial, beside the error that the command prints.
	logging.Disable()
	return cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}
