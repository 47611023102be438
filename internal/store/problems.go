package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/automap/automap/internal/fault"
)

// maxNamed is the most objects that the error of one call names.
const maxNamed = 100

// problems collects what is wrong with single objects, in a call that goes on to the others.
type problems struct {
	errs           fault.Several
	named, unnamed int
	// classes holds the classes of the errors that were only counted, so that errors.Is still finds them.
	classes []error
}

// add records an error that names that many objects.
func (p *problems) add(err error, names int) {
	err = Classify(err)
	if p.named+names <= maxNamed {
		p.errs, p.named = append(p.errs, err), p.named+names
		return
	}
	p.unnamed++
	for _, class := range []error{fault.ErrCorrupt, fault.ErrDuplicate, fault.ErrInvalid, fault.ErrTooLarge, fault.ErrOutcomeUnknown} {
		if errors.Is(err, class) && !slices.Contains(p.classes, class) {
			p.classes = append(p.classes, class)
		}
	}
}

// after returns the error that ended the call, which may be nil, and then those that were collected.
func (p *problems) after(err error) error {
	all := slices.Clone(p.errs)
	if err != nil {
		all = slices.Insert(all, 0, err)
	}
	if p.unnamed > 0 {
		all = append(all, fmt.Errorf("and %d more: %w", p.unnamed, errors.Join(p.classes...)))
	}
	switch len(all) {
	case 0:
		return nil
	case 1:
		return all[0]
	}
	return all
}

// isDamage reports whether an error is about what is stored, and not about the call or the server.
func isDamage(err error) bool { return errors.Is(Classify(err), fault.ErrCorrupt) }
