package object

import (
	"maps"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// progress is how far a look through the leaves has come. A slide has only a share of one call's time, which may never be
// enough for a long list, so the next call goes on from here.
type progress struct {
	// scans holds the scan of each leaf that the look has begun, by its key.
	scans map[string]Scan
	// found holds the keys beneath the leaves so far.
	found []string
}

// InterruptedLooks keeps the progress of the latest looks that were interrupted, by their token in the meta hash. That
// token is there for only as long as the look counts, so progress cannot outlast a write that voids it.
type InterruptedLooks struct {
	// byToken makes the record on first use, since only a repository with long lists needs one.
	byToken func() *lru.Cache[string, progress]
}

// NewInterruptedLooks returns an empty record.
func NewInterruptedLooks() InterruptedLooks {
	return InterruptedLooks{sync.OnceValue(func() *lru.Cache[string, progress] {
		const mostLooks = 100
		byToken, _ := lru.New[string, progress](mostLooks) // It fails only for a size below 1.
		return byToken
	})}
}

// resume returns the caller's own copy of the progress of a look, which is empty if none is kept.
func (i InterruptedLooks) resume(token string) progress {
	kept, _ := i.byToken().Get(token)
	own := progress{scans: map[string]Scan{}, found: slices.Clone(kept.found)}
	maps.Copy(own.scans, kept.scans)
	return own
}

// keep records the progress of a look, unless that would take much memory.
func (i InterruptedLooks) keep(token string, p progress) {
	const mostKeys = 10_000
	if len(p.scans)+len(p.found) <= mostKeys {
		i.byToken().Add(token, p)
	}
}
