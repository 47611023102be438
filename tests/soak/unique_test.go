package soak_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// claim is a value that only one object of a collection may hold: an address, or a handle within a tenant.
type claim struct{ email, tenant, handle string }

// claimsOf returns the unique values of an object. An empty one is exempt.
func (k kind) claimsOf(v view) (claims []claim) {
	if v[email] != "" {
		claims = append(claims, claim{email: v[email]})
	}
	if k.hasTuples && v[handle] != "" {
		claims = append(claims, claim{tenant: v[tenant], handle: v[handle]})
	}
	return claims
}

// claimants records which objects a client has ever given each unique value. The zero value is ready.
type claimants struct {
	mu  sync.Mutex
	ids map[claim][]int
}

func (c *claimants) add(id int, claims []claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ids == nil {
		c.ids = map[claim][]int{}
	}
	for _, value := range claims {
		c.ids[value] = append(c.ids[value], id)
	}
}

// hasRival reports whether another object has been given one of the values.
func (c *claimants) hasRival(id int, claims []claim) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(claims, func(value claim) bool {
		return slices.ContainsFunc(c.ids[value], func(other int) bool { return other != id })
	})
}

// judgeDuplicate reports an ErrDuplicate that no other object can have caused, as one for a handle in another tenant would be.
func (u *user[T]) judgeDuplicate(id int, w *write, r result) {
	if r.outcome == duplicate && !u.claimants.hasRival(id, u.claimsOf(w.eager)) {
		u.report(falseDuplicate, "%s to %s %s %s of %s:%d %s", r.start, r.end, r.client, r.call, u.segment, id, w)
	}
}

func (u *user[T]) checkUnique(ctx context.Context) error {
	objects, err := u.stored(ctx)
	holders := map[claim]int{}
	for _, o := range objects {
		id := o.fields().ID
		for _, value := range u.claimsOf(eagerView(o)) {
			if other, taken := holders[value]; taken {
				return fmt.Errorf("%s:%d and %s:%d both have %+v", u.segment, other, u.segment, id, value)
			}
			holders[value] = id
		}
	}
	return err
}
