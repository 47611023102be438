package txn

import (
	"errors"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
)

// Outraced reports whether a commit failed only because a rival's write came first.
func Outraced(err error) bool {
	return errors.Is(err, ErrChanged) || errors.Is(err, errFieldChanged) ||
		errors.Is(err, fault.ErrExists) || errors.Is(err, fault.ErrNotFound)
}

// Turns holds the places at which each attempt of a call waits for its turn, in that order.
type Turns []*queue.Contender

// Retry repeats an attempt, which reads an object and then commits a change to it, for as long as it is outraced.
func Retry(s *session.Session, turns Turns, attempt func() (outraced bool, err error)) error {
	pace := s.Contention()
	var lost error
	for {
		began := false
		outraced, err := turns.Take(s, func() (bool, error) {
			began = true
			return attempt()
		})
		if !began && lost != nil {
			return fault.Errorf("%w, while retrying after: %w", s.Context.Err(), lost)
		}
		if !outraced {
			return err
		}
		// An object that is lost and cannot be removed would be met again.
		if err := object.FailedRemoval(err); err != nil {
			return err
		}
		lost = err
		if err := pace.Retry(lost); err != nil {
			return err
		}
	}
}

// Take makes one attempt, once it has all the turns.
func (turns Turns) Take(s *session.Session, attempt func() (outraced bool, err error)) (outraced bool, err error) {
	outcome := queue.Failed
	defer func() {
		for _, c := range turns {
			c.End(outcome)
		}
	}()
	for _, c := range turns {
		if err := c.Begin(s); err != nil {
			return false, err
		}
	}
	outraced, err = attempt()
	if outraced {
		outcome = queue.Outraced
	} else if fault.Applied(err) {
		outcome = queue.Succeeded
	}
	return outraced, err
}
