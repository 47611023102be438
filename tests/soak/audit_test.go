package soak_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap"
)

// auditor is what a caller does at the quiet end of a round. A check returns an error that says what is wrong.
type auditor interface {
	// readAll adds the whole of each object, and its deadline, to the histories.
	readAll()
	checkUnique(context.Context) error
	checkIndexes(context.Context) error
	// deleteAll deletes each object, and has the indexes drop their dead entries.
	deleteAll(context.Context) error
}

// audit checks the store once the other clients have ended, and then empties it.
func (c *client) audit() {
	defer c.reportPanic()
	// A fetch removes an object that has lost a key, so its manifest must be looked at first.
	c.insist(wrongManifest, c.checkManifests)
	for _, a := range c.callers {
		a.readAll()
		c.insist(heldTwice, a.checkUnique)
		c.insist(wrongIndex, a.checkIndexes)
	}
	c.outlastShortDeadlines()
	for _, a := range c.callers {
		a.readAll()
	}
	c.insist(strayKey, c.checkKeys)
	c.insist(wrongManifest, c.checkManifests)
	c.insist(leftKey, func(ctx context.Context) error {
		var cleaners []func(context.Context) error
		for _, a := range c.callers {
			cleaners = append(cleaners, a.deleteAll)
		}
		return c.empty(ctx, cleaners...)
	})
}

// insistence is how often in a row a check must fail.
const insistence = 5

// insist reports a check that keeps failing. A check takes several reads, so it can fail once for no fault of the
// library: an object may expire between them, or a write of unknown outcome may arrive.
func (r *round) insist(c class, check func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	err := check(ctx)
	for n := 1; err != nil && n < insistence; n++ {
		time.Sleep(time.Duration(n) * maxDelay)
		err = check(ctx)
	}
	if err != nil {
		r.report(c, "%v\n%s", err, r.recountAll())
	}
}

func (r *round) outlastShortDeadlines() {
	for _, c := range r.collections() {
		for _, h := range c.histories {
			time.Sleep(time.Until(instant(h.lastDeadline.Load()).add(2 * time.Millisecond).time()))
		}
	}
}

func (u *user[T]) readAll() {
	u.call = auditRead
	for _, id := range ids {
		u.deadline(id)
		u.insist(wrongError, func(context.Context) error {
			if _, r := u.fetch(u.call, id, automap.With(lazyPaths...)); r.outcome == failed {
				return fmt.Errorf("%s:%d cannot be fetched, though no fault is injected", u.segment, id)
			}
			return nil
		})
	}
}

// stored returns the objects that there are.
func (u *user[T]) stored(ctx context.Context) ([]object, error) {
	var spelled []string
	for _, id := range ids {
		spelled = append(spelled, strconv.Itoa(id))
	}
	r := result{client: u.name, call: auditRead, start: now(), outcome: ok}
	values, err := u.repo.FetchMany(ctx, spelled)
	r.end = now()
	for _, h := range u.histories {
		u.maySlide(h, r)
	}
	var objects []object
	for _, value := range values {
		if value != nil {
			objects = append(objects, asObject(value))
		}
	}
	return objects, err
}

func (u *user[T]) checkIndexes(ctx context.Context) error {
	objects, err := u.stored(ctx)
	if err != nil {
		return err
	}
	for _, f := range u.filters() {
		var want, got []int
		slices.SortFunc(objects, f.compare)
		for _, o := range objects {
			if f.matches(o) {
				want = append(want, o.fields().ID)
			}
		}
		n, err := u.repo.Count(ctx, f.query)
		if err != nil {
			return err
		}
		hits, _, err := u.repo.Find(ctx, f.query)
		if err != nil {
			return err
		}
		for _, hit := range hits {
			got = append(got, asObject(hit).fields().ID)
		}
		if n != len(want) || !slices.Equal(got, want) {
			return fmt.Errorf("in %q the ids %v have %s, but Find gives %v and Count %d", u.segment, want, f, got, n)
		}
	}
	return nil
}

func (u *user[T]) deleteAll(ctx context.Context) error {
	for _, id := range ids {
		// Only a Delete or a create clears away what is left of an object without its root or its meta hash.
		if root := u.rootKey(u.collection, id); u.mayLackHead(root) {
			if err := u.repo.Delete(ctx, strconv.Itoa(id)); err != nil {
				return err
			}
		}
	}
	return deleteAll(ctx, u.repo)
}

// deleteAll deletes only the objects that there are, since a Delete would also clear away what a lost one left.
func deleteAll[T any](ctx context.Context, repo *automap.Repository[T]) error {
	values, err := collect(repo.All(ctx))
	if err != nil {
		return err
	}
	for _, value := range values {
		if err := repo.Delete(ctx, strconv.Itoa(asObject(value).fields().ID)); err != nil {
			return err
		}
	}
	return repo.Reindex(ctx)
}
