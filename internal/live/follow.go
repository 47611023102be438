package live

import (
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/streamid"
	"github.com/automap/automap/internal/watch"
)

// Follower is the position of one Follow in its stream.
type Follower struct {
	cursor streamid.ID
	// fromStart says that the caller gave no cursor, and so has not missed what was dropped before the first read.
	fromStart bool
	// life is that of the stream at the last read, if begun says that there has been one.
	begun bool
	life  string
	// size is the number of entries to ask for next.
	size int
}

// NewFollower returns one that starts after a cursor.
func NewFollower(after string) (*Follower, error) {
	cursor, err := parseCursor(after)
	return &Follower{cursor: cursor, fromStart: after == "", size: firstPage}, err
}

// Progress is what one read of a Follower has brought.
type Progress struct {
	Page
	// Damage, if set, is what is wrong with the page's one entry, which then has no value.
	Damage error
	// Probe is nil if more entries may be there already.
	Probe *watch.Probe
}

var errOtherLife = fault.New(fault.ErrNotFound, "the stream's owner is gone, and another has taken its place")

// Next reads the next page, and moves past it. After an error it has moved past no entry.
func (r *Follower) Next(f Field) (p Progress, err error) {
	read, err := f.readAfter(r.cursor, r.size)
	if err != nil {
		return p, err
	}
	entries, state := read.entries, read.streamState
	if !r.begun && r.fromStart {
		r.cursor = state.trimmed
	} else if r.begun && !layout.ContinuesLife(r.life, state.life) {
		return p, errOtherLife
	}
	r.begun, r.life = true, strings.Clone(state.life)
	if err := state.checkCursor(r.cursor); err != nil {
		return p, err
	}
	more := len(entries) == 2*r.size
	var damaged int
	switch p.Page, damaged, err = f.decodeEntries(entries); {
	case damaged == 0:
		entries, more = entries[:2], true
		p.IDs, p.Damage, err = []string{strings.Clone(entries[0].Text)}, err, nil
	case damaged > 0:
		entries, more = entries[:2*damaged], true
		p.Page, err = f.decodeAll(entries)
	}
	if err != nil {
		return Progress{}, err
	}
	if len(p.IDs) > 0 {
		r.cursor = streamid.Of(p.IDs[len(p.IDs)-1])
	}
	switch {
	case more:
		r.size = nextPage(len(p.IDs), textSize(entries))
	case read.inline != nil:
		p.Probe = probeRev(read.inline)
	default:
		p.Probe = r.probe(f)
	}
	return p, nil
}

// probeRev returns the poll for a stream that has no marker yet, and so cannot change without the rev of its object.
func probeRev(owner *object.Owner) *watch.Probe {
	var same bool
	return &watch.Probe{
		Queries:   session.Guards(&same, layout.Exists(owner.Key), owner.Meta.Unchanged(owner.Key, layout.Rev)),
		Unchanged: func() bool { return same },
	}
}

// probe returns the poll that tells when Next would bring something.
func (r *Follower) probe(f Field) *watch.Probe {
	guards := f.marked()
	if f.loader.Objects.Evicts {
		guards = append(guards, layout.OnManifest(backend.Intact, f.Binding.RootKey, []string{f.key}))
	}
	var owned bool
	var state streamState
	var next session.Reply
	life, cursor := r.life, r.cursor
	return &watch.Probe{
		Queries: append(session.Guards(&owned, guards...), f.askState(&state), next.To(layout.ReadAfter(f.key, cursor, 1))),
		Unchanged: func() bool {
			return owned && state.life == life && state.checkCursor(cursor) == nil && len(next.Values) == 0
		},
	}
}
