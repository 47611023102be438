package object

import (
	"cmp"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/streamid"
)

// StreamReading describes the pages of a stream since their last fresh start. No trim has left a gap between them.
type StreamReading struct {
	// LastID is where the pages end: the stream's last id at the first of them, unless Short. It is zero if there is none.
	LastID streamid.ID
	// Trimmed is the stored text of the trim mark at the first of the pages, or "".
	Trimmed string
	// Short says that trims kept overtaking the reading. LastID is then that of the last entry read, which is no older than
	// any that the stream had when the reading began.
	Short bool

	// read is the id of the last entry read, and firstEnd the LastID before any fresh start.
	read, firstEnd streamid.ID
	restarts       int
	restarted      bool
}

// streamRestarts is the least number of fresh starts before the reading of a stream may stop short.
const streamRestarts = 10

// nextOfStream returns the queries for a page of a stream. Pages go by id, so entries that come or go shift nothing. But a
// trim can overtake the cursor, and leave a gap between two pages. So each later page also asks for the oldest entry.
func (c *Cursor) nextOfStream(count int) []session.Query {
	st := &c.Stream
	var oldest session.Reply
	st.restarted = false
	if st.read == (streamid.ID{}) {
		return []session.Query{
			query(backend.XLastID, c.Key, func(r session.Reply) {
				st.LastID = streamid.Of(r.Text())
				st.firstEnd = cmp.Or(st.firstEnd, st.LastID)
			}),
			{Op: layout.ReadStreamTrim(c.Root, c.Key), Take: func(r session.Reply) { st.Trimmed = r.Text() }},
			{Op: layout.ReadAfter(c.Key, st.read, count), Take: func(r session.Reply) { c.takeEntries(r.Values, count) }},
		}
	}
	return []session.Query{
		oldest.To(layout.ReadAfter(c.Key, streamid.ID{}, 1)),
		{Op: layout.ReadAfter(c.Key, st.read, count), Take: func(r session.Reply) {
			if oldest.Present() && streamid.Of(oldest.Text()).Compare(st.read) <= 0 {
				c.takeEntries(r.Values, count)
			} else {
				c.overtaken()
			}
		}},
	}
}

// takeEntries takes the reply to a request for count entries, as far as LastID.
func (c *Cursor) takeEntries(entries backend.Reply, count int) {
	st, taken := &c.Stream, 0
	for ; taken < len(entries)/c.Kind.Stride(); taken++ {
		id := streamid.Of(c.Kind.ElementAt(entries, taken).Name)
		if id.Compare(st.LastID) > 0 {
			break
		}
		st.read = id
	}
	c.Page, c.Done = entries[:taken*c.Kind.Stride()], taken < count || st.read == st.LastID
}

// overtaken deals with a stream that has lost all the entries that were read, by starting afresh. Each start is further
// on, so the reading comes to the stream's first end however fast the writers are, and can then stop short.
func (c *Cursor) overtaken() {
	st := &c.Stream
	c.Page = nil
	if st.restarts >= streamRestarts && st.read.Compare(st.firstEnd) >= 0 {
		st.LastID, st.Short, c.Done = st.read, true, true
		return
	}
	st.read, st.restarted = streamid.ID{}, true
	st.restarts++
}
