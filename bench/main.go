// Bench measures automap beside what a user would write in its place, and prints Markdown.
//
//	go run .                                    # everything, in about ten minutes
//	go run . -quick                             # everyday objects against one key, Append and Incr, in about a minute
//	go run . -list                              # the names of the sections
//	go run . -only '^cycle/small/100/goredis'   # some of them
//	go run . -only '^hot/'                      # many writers of one object
//	go run . -only '^(eviction|sliding)/'       # what WithEviction and WithSlidingTTL cost
//	go run . -smoke                             # only shows that it all works
//
// It starts redis-server from PATH on loopback. The contenders of a section take turns in random order, so that noise
// hits them alike, and each is first checked to do the whole job. A missed target is reported, and is no failure.
//
// To profile automap, run it alone. That also shows the work of the garbage collector and of the client's goroutines:
//
//	go run . -only '^fetch/small/100/goredis' -contender '^automap$' -time 5s -cpuprofile cpu.prof
//
// In a profile of several contenders, the samples of the calling goroutine have the contender's name as a label:
//
//	go tool pprof -tagfocus 'contender=^automap$' cpu.prof
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

// effort is the size of a run.
type effort struct {
	// A section has at least rounds rounds, and more until it has lasted for budget. In each round, each contender
	// works for about one turn.
	rounds       int
	budget, turn time.Duration
	// manyFlats is the large size of a building, and manyStored that of a list or a collection.
	manyFlats, manyStored int
	// automap's sustained run has sustainedTurns turns.
	sustainedTurns int
	sustainedTurn  time.Duration
	// Each crowd of writers of the hot object has hotTurns turns.
	hotTurns int
	hotTurn  time.Duration
}

var (
	full = effort{
		rounds: 10, budget: 1500 * time.Millisecond, turn: 10 * time.Millisecond,
		manyFlats: 10_000, manyStored: 1_000_000, sustainedTurns: 20, sustainedTurn: 3 * time.Second,
		hotTurns: 3, hotTurn: 500 * time.Millisecond,
	}
	smoke = effort{
		rounds: 1, turn: time.Millisecond,
		manyFlats: 150, manyStored: 2_000, sustainedTurns: 2, sustainedTurn: 30 * time.Millisecond,
		hotTurns: 1, hotTurn: 10 * time.Millisecond,
	}
)

// section is one comparison on one driver.
type section struct {
	name string
	run  func(context.Context, *rig) error
}

// quickSections are those that -quick runs.
func quickSections() []section { return slices.Concat(everydaySections(), liveSections()) }

func allSections(e effort) []section {
	return slices.Concat(
		quickSections(), largeSections(e), hotSections(), []section{memorySection(accounts)},
		evictionSections(smallFlats, targetFlats, e.manyFlats), evictionSections(realisticFlats, targetFlats, e.manyFlats),
		evictionSections(nestedFlats, targetFlats), []section{slidingSection(smallFlats)},
		scaleSections(), growthSections(), indexSections(), tenantSections(), streamSections(), watchSections(),
		[]section{{"dialect", dialect}, {"sustained", sustained}},
	)
}

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "run the sections whose names match this `regexp`")
	list := flags.Bool("list", false, "print the names of the sections, and run none")
	contender := flags.String("contender", "", "time only the contenders whose names match this `regexp`")
	quick := flags.Bool("quick", false, "run only the sections on everyday objects, Append and Incr")
	smokeTest := flags.Bool("smoke", false, "use small sizes and one round: the figures mean nothing")
	budget := flags.Duration("time", 0, "measure each section but the hot and sustained ones for this long, in place of "+full.budget.String())
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose sections with -only", flags.Arg(0))
	}
	e := full
	if *smokeTest {
		e = smoke
	}
	if *budget > 0 {
		e.budget = *budget
	}
	sections := allSections(e)
	if *quick {
		sections = quickSections()
	}
	jobs, err := choose(sections, *only)
	if err != nil {
		return err
	}
	contenders, err := regexp.Compile(*contender)
	if err != nil {
		return fmt.Errorf("-contender: %w", err)
	}
	if *list {
		for _, job := range jobs {
			fmt.Fprintln(out, job.name)
		}
		return nil
	}
	if *profile != "" {
		file, failure := os.Create(*profile)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return runJobs(ctx, jobs, contenders, e, &report{out: out})
}

// job is a section with its driver.
type job struct {
	section
	dial dialer
}

func choose(all []section, pattern string) ([]job, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	var jobs []job
	for _, s := range all {
		for _, d := range drivers {
			if name := s.name + "/" + d.name; wanted.MatchString(name) {
				jobs = append(jobs, job{section{name, s.run}, d.dial})
			}
		}
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("no section matches %q: -list prints their names", pattern)
	}
	return jobs, nil
}

func runJobs(ctx context.Context, jobs []job, contenders *regexp.Regexp, e effort, out *report) error {
	s, err := startServer()
	if err != nil {
		return err
	}
	defer s.stop()
	info, err := s.Info("server")
	if err != nil {
		return err
	}
	out.preamble(info["redis_version"], e == smoke)
	for _, job := range jobs {
		c, err := job.dial(s.Addr)
		if err != nil {
			return err
		}
		out.begin(job.name)
		r := &rig{server: s, client: c, dial: job.dial, effort: e, report: out, contenders: contenders}
		err = job.run(ctx, r)
		r.close()
		if err != nil {
			return fmt.Errorf("%s: %w", job.name, err)
		}
	}
	out.summary()
	return nil
}
