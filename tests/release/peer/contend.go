package main

import (
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
)

// contend makes several writes to the estate in id at once. Its arg is ROUND/NAME. It logs that twice, by Update and
// by Append, and tries to create an estate with the unique email of the round. It answers whether that was won.
func (a *app) contend(c call) (string, error) {
	e, err := a.estates.Fetch(c.ctx, c.id)
	if err != nil {
		return "", err
	}
	var writes errgroup.Group
	writes.Go(func() error {
		_, err := a.estates.Update(c.ctx, c.id, func(e *estate) error {
			e.Edits++
			e.Town = c.arg
			e.Log.Add("update:" + c.arg)
			return nil
		})
		return err
	})
	writes.Go(func() error {
		_, err := e.Log.Append(c.ctx, "append:"+c.arg)
		return err
	})
	writes.Go(func() error {
		_, err := e.Visits.Incr(c.ctx, 1)
		return err
	})
	round, _, _ := strings.Cut(c.arg, "/")
	claimed := a.estates.Save(c.ctx, &estate{ID: c.arg, Email: "prize" + round})
	if err := writes.Wait(); err != nil {
		return "", err
	}
	if errors.Is(claimed, automap.ErrDuplicate) {
		return "lost", nil
	}
	return "won", claimed
}

// register stores an account. Its arg is the model, "exact" or "folded", and then the email.
func (a *app) register(c call) (string, error) {
	model, email, _ := strings.Cut(c.arg, " ")
	if model == "folded" {
		return "", a.foldedAccounts.Save(c.ctx, &foldedAccount{ID: c.id, Email: email})
	}
	return "", a.exactAccounts.Save(c.ctx, &exactAccount{ID: c.id, Email: email})
}
