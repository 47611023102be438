package index

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// A server can evict an index, and the next claim then starts a new one that looks whole. So under WithEviction an
// index is trusted only while it is sealed: while it has the member layout.Sentinel.
//
// To seal an index takes three steps: add a build token, give each object its entries, and swap the token for the
// sentinel. If the index is evicted in between, the token goes with it, and the swap fails.

// errEvictedAgain says that an index was evicted while it was being built.
var errEvictedAgain = fault.New(fault.ErrNeedsReindex, "the server has evicted the index while it was being built: call Reindex")

// checkSealed returns ErrNeedsReindex unless the index is sealed.
func (x *Indexes) checkSealed(s *session.Session, ix *model.Index) error {
	if sealed, err := x.IsSealed(s, ix.Name); sealed || err != nil {
		return err
	}
	return fault.At(x.Objects.Keys.Index(ix.Name), ix.Label,
		fault.New(fault.ErrNeedsReindex, "the index on %q was evicted, or is from before WithEviction: call Reindex", fault.Safe(ix.Name)))
}

// IsSealed reports whether an index has its sentinel.
func (x *Indexes) IsSealed(s *session.Session, name string) (bool, error) {
	sentinel, err := s.One(layout.Op(backend.ZScore, x.Objects.Keys.Index(name), layout.Sentinel))
	return sentinel.Present(), err
}

// sealing is the work on the indexes that have a build token.
type sealing struct {
	*Indexes
	// tokens holds the token of each index, by its name.
	tokens map[string]string
	// unsealed holds the names of those that had no sentinel when they got the token.
	unsealed []string
}

// beginSealing adds a build token to each index.
func (x *Indexes) beginSealing(s *session.Session) (*sealing, error) {
	b := &sealing{Indexes: x, tokens: map[string]string{}}
	for _, name := range x.fieldNames() {
		if err := b.addToken(s, name); err != nil {
			return b, err
		}
		if sealed, err := x.IsSealed(s, name); err != nil {
			return b, err
		} else if !sealed {
			b.unsealed = append(b.unsealed, name)
		}
	}
	if len(b.unsealed) == 0 {
		return b, nil
	}
	return b, x.endClaims(s)
}

// addToken sends no token twice, since a late copy of the request would bring it back after an eviction.
func (b *sealing) addToken(s *session.Session, name string) error {
	return session.UntilAnswered(func() error {
		b.tokens[name] = layout.BuildToken + object.NewToken()
		_, err := s.Housekeep(nil, layout.Op(backend.ZAdd, b.Objects.Keys.Index(name), "0", b.tokens[name]))
		return err
	})
}

// endClaims takes the lease from each write that is on its way. Its claims may have been evicted, and it could
// otherwise be applied after the build has passed its object. Such a write claims again.
func (x *Indexes) endClaims(s *session.Session) error {
	for key, err := range s.Scan(x.Objects.Keys.Base()) {
		if _, rest, ok := x.Objects.Keys.Owner(key); ok && layout.IsClaimLease(rest) {
			_, err = s.Ensure(nil, layout.Op(backend.Unlink, key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// seal swaps the token of each index for the sentinel. It also removes other tokens, whose builds may have died. One
// that is still running then finds the sentinel, which is as good.
func (b *sealing) seal(s *session.Session) error {
	for _, name := range b.fieldNames() {
		key := b.Objects.Keys.Index(name)
		others, err := s.One(layout.Op(backend.ZRangeByLex, key, "["+layout.BuildToken, "("+layout.Sentinel, "0", "100"))
		if err != nil {
			return err
		}
		drop := layout.Op(backend.ZRem, key, b.tokens[name])
		for _, token := range others.Values {
			drop.Args = append(drop.Args, token.Text)
		}
		sealed, err := s.Ensure([]backend.Op{layout.Op(backend.ZContains, key, b.tokens[name])}, layout.Op(backend.ZAdd, key, "0", layout.Sentinel), drop)
		if err == nil && !sealed {
			sealed, err = b.IsSealed(s, name)
		}
		if err != nil {
			return err
		} else if !sealed {
			return fault.At(key, "", errEvictedAgain)
		}
	}
	return nil
}

// abandon takes the tokens back, if it can. One that stays does no harm, and the next seal removes it.
func (b *sealing) abandon(s *session.Session) {
	for name, token := range b.tokens {
		_, _ = s.Housekeep(nil, layout.Op(backend.ZRem, b.Objects.Keys.Index(name), token))
	}
}

// wasUnsealed reports whether the index had no sentinel when the build began. b may be nil.
func (b *sealing) wasUnsealed(name string) bool { return b != nil && slices.Contains(b.unsealed, name) }

// readAndSeal runs one read for a create, and looks for the sentinels in the same round trip. If one is missing, the
// create may be the collection's first, and so can seal the indexes.
func (x *Indexes) readAndSeal(s *session.Session, op backend.Op) (reply session.Reply, err error) {
	queries, sealed, mark := []session.Query{reply.To(op)}, true, x.sealStep.now()
	for _, name := range x.fieldNames() {
		sentinel := layout.Op(backend.ZScore, x.Objects.Keys.Index(name), layout.Sentinel)
		queries = append(queries, session.Query{Op: sentinel, Take: func(r session.Reply) { sealed = sealed && r.Present() }})
	}
	wrongTypes, err := s.AskEach(len(queries), func(i int) []session.Query { return queries[i : i+1] })
	if err = cmp.Or(err, cmp.Or(wrongTypes...)); err != nil || sealed {
		return reply, err
	}
	return reply, x.sealOnce(s, mark)
}

// requireSealed is checkSealed for a write that has found no sentinel since the mark. It first seals the indexes, if
// the collection is empty.
func (x *Indexes) requireSealed(s *session.Session, ix *model.Index, mark stepMark) error {
	if err := x.sealOnce(s, mark); err != nil {
		return err
	}
	return x.checkSealed(s, ix)
}

// sealOnce is sealIfEmpty, unless another call has done that since the mark.
func (x *Indexes) sealOnce(s *session.Session, mark stepMark) error {
	return x.sealStep.take(s, mark, func() error { return x.sealIfEmpty(s) })
}

// rescanPause keeps the creates in a collection that waits for Reindex from scanning the keyspace one after the other.
const rescanPause = time.Second

// sealIfEmpty seals the indexes if the collection has no object, so that a new one needs no Reindex.
func (x *Indexes) sealIfEmpty(s *session.Session) error {
	if at := x.foundObjects.Load(); at != nil && s.Now().Sub(*at) < rescanPause {
		return nil
	}
	if empty, err := x.emptiness.check(s); err != nil {
		return err
	} else if !empty {
		x.foundObjects.Store(new(s.Now()))
		return nil
	}
	b, err := x.beginSealing(s)
	empty := false
	if err == nil {
		// Only a scan that begins after the claims have ended is sure to meet an object whose entries were evicted.
		empty, err = x.emptiness.check(s)
	}
	if !empty || err != nil {
		b.abandon(s)
		return err
	}
	if err := b.seal(s); !errors.Is(err, errEvictedAgain) {
		return err
	}
	return nil
}
