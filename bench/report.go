package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
)

// report writes Markdown, a section at a time.
type report struct {
	out     io.Writer
	section string
	// targets holds a row of the summary for each target so far.
	targets [][]string
	met     int
	// standings holds the rows of the table that sets automap against one key.
	standings [][]string
}

func (r *report) preamble(redisVersion string, smoke bool) {
	fmt.Fprintf(r.out, "# Benchmarks\n\n%s on %s/%s with %d CPUs, and Redis %s on loopback. Figures are for one operation.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), redisVersion)
	if smoke {
		fmt.Fprintln(r.out, "\nThis is a smoke run: its figures mean nothing.")
	}
}

func (r *report) begin(section string) {
	r.section = section
	fmt.Fprintf(r.out, "\n## %s\n", section)
}

// table right-aligns all columns but the first.
func (r *report) table(header []string, rows [][]string) {
	line := func(cells []string) { fmt.Fprintf(r.out, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintln(r.out)
	line(header)
	fmt.Fprintf(r.out, "|---|%s\n", strings.Repeat("--:|", len(header)-1))
	for _, row := range rows {
		line(row)
	}
}

func (r *report) results(results []result) {
	type column struct {
		title string
		cell  func(result) string
	}
	columns := []column{
		{"contender", func(x result) string { return x.name }},
		{"time", func(x result) string { return duration(x.time) }},
	}
	for _, other := range results {
		if other.reference {
			columns = append(columns, column{"÷ " + other.name, func(x result) string { return fmt.Sprintf("%.2f", x.time/other.time) }})
		}
	}
	columns = append(columns,
		column{"allocations", func(x result) string { return fmt.Sprintf("%.0f", x.allocs) }},
		column{"allocated", func(x result) string { return size(x.allocated) }},
		column{"server CPU", func(x result) string { return duration(x.serverCPU) }},
		column{"sent", func(x result) string { return size(x.sent) }},
		column{"received", func(x result) string { return size(x.received) }},
	)
	if slices.ContainsFunc(results, func(x result) bool { return x.owns != "" }) {
		columns = append(columns, column{"Redis memory", func(x result) string { return size(float64(x.memory)) }})
	}
	var header []string
	rows := make([][]string, len(results))
	for _, c := range columns {
		header = append(header, c.title)
		for i, x := range results {
			rows[i] = append(rows[i], c.cell(x))
		}
	}
	r.table(header, rows)
}

func (r *report) goals(t timings, goals []goal) {
	for _, g := range goals {
		if ratio, ok := t.ratio(g.of, g.over); ok {
			r.target(g.of+" ÷ "+g.over, ratio, g.limit)
		}
	}
}

// target reports a figure that should be at most limit.
func (r *report) target(what string, got, limit float64) {
	r.verdict(what, got, fmt.Sprint(limit), got <= limit)
}

// minimum reports a figure that should be at least limit.
func (r *report) minimum(what string, got, limit float64) {
	r.verdict(what, got, fmt.Sprint("at least ", limit), got >= limit)
}

func (r *report) verdict(what string, got float64, target string, met bool) {
	verdict := "**missed**"
	if met {
		verdict = "met"
		r.met++
	}
	if len(r.targets) == 0 || r.targets[len(r.targets)-1][0] != r.section {
		fmt.Fprintln(r.out)
	}
	fmt.Fprintf(r.out, "- %s: %.3f, target %s, %s\n", what, got, target, verdict)
	r.targets = append(r.targets, []string{r.section, what, fmt.Sprintf("%.3f", got), target, verdict})
}

// standing adds a row to the table that sets automap against one key. The contender named of stands for automap.
func (r *report) standing(t timings, of string, l limits) {
	if t[of] == 0 {
		return
	}
	ratio := func(of, over string) string {
		if ratio, ok := t.ratio(of, over); ok {
			return fmt.Sprintf("%.2f", ratio)
		}
		return ""
	}
	limit := func(limit float64) string {
		if limit == 0 {
			return ""
		}
		return fmt.Sprint(limit)
	}
	measured := ratio(of, oneKey)
	if got, _ := t.ratio(of, oneKey); l.target > 0 && got > l.target {
		measured = "**" + measured + "**"
	}
	r.standings = append(r.standings, []string{
		r.section, duration(t[of]), measured, limit(l.target), limit(l.goal),
		ratio(of, oneKeyFastJSON), ratio(of, byHand), ratio(of, floor), ratio(floor, oneKey),
	})
}

func (r *report) summary() {
	if len(r.targets) > 0 {
		fmt.Fprintf(r.out, "\n## Targets\n\n%d of %d are met. A bare number is an upper limit.\n", r.met, len(r.targets))
		r.table([]string{"section", "figure", "measured", "target", "verdict"}, r.targets)
	}
	if len(r.standings) > 0 {
		fmt.Fprint(r.out, "\n## Against one key\n\nThe target and the further goal are for the ratio to one key. Bold is a missed target.\n")
		r.table([]string{
			"section", "automap", "÷ " + oneKey, "target", "goal", "÷ " + oneKeyFastJSON, "÷ " + byHand, "÷ " + floor, floor + " ÷ " + oneKey,
		}, r.standings)
	}
}

func duration(nanoseconds float64) string {
	if nanoseconds >= 1e6 {
		return fmt.Sprintf("%.2f ms", nanoseconds/1e6)
	}
	return fmt.Sprintf("%.1f µs", nanoseconds/1e3)
}

const kib, mib = 1 << 10, 1 << 20

func size(bytes float64) string {
	switch {
	case bytes >= mib:
		return fmt.Sprintf("%.1f MiB", bytes/mib)
	case bytes >= kib:
		return fmt.Sprintf("%.1f KiB", bytes/kib)
	}
	return fmt.Sprintf("%.0f B", bytes)
}
