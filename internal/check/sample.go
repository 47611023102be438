package check

import (
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// sample is some keys of a server, of any collection or program.
type sample []string

// The most keys in a sample, and the most objects that hasDeadline looks at.
const (
	maxScanned = 2000
	maxSampled = 100
)

// takeSample returns the first keys of a scan, or as many as came before a failure.
func takeSample(s *session.Session) (keys sample) {
	// A scan by prefix could not be stopped while it finds nothing, and so could walk the whole keyspace.
	for key, err := range s.Scan("") {
		if err != nil || len(keys) == maxScanned {
			break
		}
		keys = append(keys, key)
	}
	return keys
}

// hasDeadline looks at some stored objects for a deadline, which an option of one call may have given them.
// A failure counts as no deadline.
func (keys sample) hasDeadline(s *session.Session, st *store.Store) bool {
	var roots []string
	for _, key := range keys {
		if _, rest, ok := st.Objects.Keys.Owner(key); ok && rest == "" && len(roots) < maxSampled {
			roots = append(roots, key)
		}
	}
	deadlines := make([]session.Reply, len(roots))
	_, err := s.AskEach(len(roots), func(i int) []session.Query {
		return []session.Query{deadlines[i].To(layout.Op(backend.Deadline, roots[i]))}
	})
	return err == nil && slices.ContainsFunc(deadlines, session.Reply.Present)
}

// otherHashTags returns a finding if the collection has an object that was stored under another option for hash tags.
func (keys sample) otherHashTags(st *store.Store) error {
	names := st.Objects.Keys
	for _, key := range keys {
		// Only automap makes a meta hash. That of a collection with a longer prefix has more segments.
		root, isMeta := strings.CutSuffix(key, layout.MetaKey(""))
		segment, inCollection := strings.CutPrefix(root, names.Base())
		if !isMeta || !inCollection || strings.Contains(segment, ":") {
			continue
		}
		if _, _, known := names.Owner(root); !known {
			return fault.At(root, "", fault.New(fault.ErrInvalid,
				"the object was stored with other hash tags, so this repository cannot see it, and would remove its index entries: use the option that it was stored with, or export the collection and import it under another prefix"))
		}
	}
	return nil
}
