package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/automap/automap/internal/admin"
)

type checkCommand struct {
	CollectionArg
	Repair bool              `help:"Remove orphan keys and fields, dead index entries and objects that have lost a key, and finish deletes. It is safe beside running writers."`
	Zero   map[string]string `placeholder:"FIELD=TEXT" mapsep:"none" help:"The text of the zero value of a unique index's last field, which many objects may have. Repeat it for each field."`
}

type problemLine struct {
	Problem  admin.Problem `json:"problem"`
	Key      string        `json:"key"`
	Detail   string        `json:"detail"`
	Repaired bool          `json:"repaired"`
}

type totalsLine struct {
	Objects   int `json:"objects"`
	Problems  int `json:"problems"`
	Remaining int `json:"remaining"`
}

func (cmd checkCommand) Run(s *session, c *admin.Collection) error {
	c.Zeros = cmd.Zero
	var totals totalsLine
	report := func(f *admin.Finding) error {
		totals.Problems++
		outcome := " (repaired)"
		if !f.Repaired {
			totals.Remaining++
			outcome = ""
		}
		return s.result(problemLine(*f), "%s %s: %s%s", f.Problem, quoteIfAmbiguous(f.Key), f.Detail, outcome)
	}
	if err := s.checkEviction(report); err != nil {
		return err
	}
	objects, err := c.Check(s.ctx, cmd.Repair, report)
	if err != nil {
		return err
	}
	totals.Objects = objects
	err = s.result(totals, "objects: %d, problems: %d, remaining: %d", totals.Objects, totals.Problems, totals.Remaining)
	if err == nil && totals.Remaining > 0 {
		return errProblems
	}
	return err
}

func (s *session) checkEviction(report func(*admin.Finding) error) error {
	if s.db.Eviction {
		return nil
	}
	policies, err := s.server.evictionPolicies(s.ctx)
	if err != nil {
		return err
	}
	for _, addr := range slices.Sorted(maps.Keys(policies)) {
		switch policy := policies[addr]; policy {
		case "noeviction":
		case "":
			s.warn("%s does not tell its maxmemory-policy: make sure that it is noeviction", addr)
		default:
			detail := fmt.Sprintf("maxmemory-policy is %s, which can evict a part of an object: set it to noeviction, or use WithEviction and --eviction", policy)
			if err := report(&admin.Finding{Problem: admin.Eviction, Key: addr, Detail: detail}); err != nil {
				return err
			}
		}
	}
	return nil
}
