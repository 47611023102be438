package object

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Scan goes through a hash or a set, a page at a time. It gives each element that is there for the whole scan, maybe twice.
//
// Each server keeps the elements in an order of its own. So after a failover, a restart or the move of a slot, a cursor would
// go on at another place and miss some. The plan of each later page therefore also takes a sample, which is the first few
// elements in the server's order. The scan goes on only if that has more in common with the last sample than chance would
// give it on another server. Otherwise it starts afresh.
//
// A writer that replaces most of the sample between two pages looks like another server. So each fresh start doubles the
// pages and the samples, until the key fits in one page if need be, and no writer can keep the scan from its end.
//
// A copy of a Scan goes on independently from the same place.
type Scan struct {
	Key  string
	Kind layout.Kind
	// Done says that no page follows.
	Done bool
	// Restarted says that the last page was empty, and that the next is the first of a fresh start.
	Restarted bool

	form pageForm
	// cursor is where the scan goes on. It is empty before the first page.
	cursor string
	// sample holds the names in the last sample, in the server's order.
	sample []string
	// restarts counts the fresh starts, and leastPage is the size to which they have raised the pages.
	restarts, leastPage int
}

// pageForm says what a page holds.
type pageForm int

const (
	// wholeElements is the form of a reply to Kind.ReadAll.
	wholeElements pageForm = iota
	// namesAndMarkers has each field of a hash, with its quoted strings that may be markers, as HScanQuoted gives them.
	namesAndMarkers
	// markersOnly is namesAndMarkers without the fields that have no such string.
	markersOnly
)

const (
	// sampleSize is the number of elements asked for in a sample. No page is smaller, so samples at most double the bytes read.
	sampleSize = 10
	// negligible is the chance below which the likeness of two samples proves that they are from one server.
	negligible = 1e-9
	// restartPage is the least size of a page after a fresh start. It takes in at once a key that is too short for that proof.
	restartPage = 128
	// maxRestarts ends the comparing of samples. By then a page is of 67 million elements, so only a driver that ignores
	// the size of a page comes that far.
	maxRestarts = 20
)

// Begun reports whether a page has been read.
func (sc *Scan) Begun() bool { return sc.cursor != "" }

// Next returns the queries for a page of about size elements, which are to run in one plan. take gets the page.
func (sc *Scan) Next(size int, take func(page backend.Reply)) []session.Query {
	size = max(size, sampleSize, sc.leastPage)
	read := sc.read(sc.form, cmp.Or(sc.cursor, "0"), size)
	if !sc.Begun() {
		return []session.Query{{Op: read, Take: func(r session.Reply) { take(sc.takeFirst(r)) }}}
	}
	sampleForm := sc.form
	if sampleForm == markersOnly {
		sampleForm = namesAndMarkers
	}
	var page, sample session.Reply
	return []session.Query{
		page.To(read),
		sample.To(sc.read(sampleForm, "0", sampleSize<<sc.restarts)),
		{Op: sc.Kind.Length(sc.Key), Take: func(length session.Reply) { take(sc.takeLater(page, sc.names(sample), int(length.Int()), size)) }},
	}
}

func (sc *Scan) read(form pageForm, cursor string, size int) backend.Op {
	if form == wholeElements {
		return sc.Kind.Scan(sc.Key, cursor, size)
	}
	all := "1"
	if form == markersOnly {
		all = "0"
	}
	return layout.Op(backend.HScanQuoted, sc.Key, cursor, strconv.Itoa(size), layout.MarkerSign, all)
}

// takeFirst returns the elements of the first page. That has no sample beside it, since most keys have no second page.
func (sc *Scan) takeFirst(page session.Reply) backend.Reply {
	sc.cursor, sc.Done = page.Text(), page.Text() == "0"
	switch {
	case sc.Done:
	case sc.form == markersOnly:
		// The page does not show the first fields, so it is read again with a sample.
		sc.cursor = "0"
		return nil
	default:
		names := sc.names(page)
		sc.sample = slices.Clone(names[:min(len(names), sampleSize)])
	}
	return page.Values[1:]
}

// takeLater returns the elements of a later page, or none if its cursor may have come from another server.
func (sc *Scan) takeLater(page session.Reply, sample []string, length, size int) backend.Reply {
	sc.Restarted = sc.cursor != "0" && sc.restarts < maxRestarts && !sameOrder(sc.sample, sample, length)
	sc.sample = sample
	if sc.Restarted {
		sc.cursor, sc.leastPage = "0", max(2*size, restartPage)
		sc.restarts++
		return nil
	}
	sc.cursor, sc.Done = page.Text(), page.Text() == "0"
	return page.Values[1:]
}

// names returns the fields or members in a reply to a scan.
func (sc *Scan) names(r session.Reply) []string {
	var names []string
	for element := range slices.Chunk(r.Values[1:], sc.Kind.Stride()) {
		names = append(names, element[0].Text)
	}
	// A field comes once for each of its quoted strings.
	return slices.Compact(names)
}

// sameOrder reports whether two samples prove that a key, which has length elements by now, is still in the same order.
func sameOrder(before, now []string, length int) bool {
	if len(before) >= sampleSize && len(now) >= sampleSize && slices.Equal(before[:sampleSize], now[:sampleSize]) {
		return true
	}
	inBefore := make(map[string]bool, len(before))
	for _, name := range before {
		inBefore[name] = true
	}
	// In another order, now would be a random choice among all the elements. The chance that it has n of those before is
	// at most the number of ways to pick these n, times the chance that it has each. That is summed as a logarithm.
	common, logChance := 0, 0.0
	for _, name := range now {
		if inBefore[name] {
			delete(inBefore, name)
			ways := float64(len(before)-common) / float64(common+1)
			logChance += math.Log(ways * float64(len(now)-common) / float64(max(length-common, 1)))
			common++
		}
	}
	return logChance < math.Log(negligible)
}
