// Package check finds the mistakes that automap.Check reports. It writes nothing.
//
// A false finding keeps an application from starting. So where the evidence is not clear, there is no finding.
package check

import (
	"context"
	"reflect"
	"slices"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/store"
)

// Stores returns an error for each finding: first those that need no I/O, and then those of each backend.
func Stores(ctx context.Context, stores []*store.Store) []error {
	var findings []error
	for _, st := range stores {
		findings = slices.Concat(findings, st.Objects.Model.Warnings(), missingLinks(st))
	}
	groups := byBackend(stores)
	for _, group := range groups {
		findings = append(findings, sharedNames(group)...)
	}
	for _, group := range groups {
		findings = append(findings, onServer(group[0].Objects.Driver.Begin(ctx), group)...)
	}
	return distinct(findings)
}

// distinct drops the findings that repeat an earlier one, as those of two repositories of one type do.
func distinct(findings []error) []error {
	type wording struct{ key, field, text string }
	seen := map[wording]bool{}
	return slices.DeleteFunc(findings, func(finding error) bool {
		at := fault.Locate(finding)
		w := wording{at.Key, at.Field, at.Err.Error()}
		repeated := seen[w]
		seen[w] = true
		return repeated
	})
}

func byBackend(stores []*store.Store) [][]*store.Store {
	var groups [][]*store.Store
	for _, st := range stores {
		i := slices.IndexFunc(groups, func(group []*store.Store) bool { return field.SameBackend(group[0], st) })
		if i < 0 {
			groups = append(groups, []*store.Store{st})
		} else {
			groups[i] = append(groups[i], st)
		}
	}
	return groups
}

// missingLinks has one finding for each Link to add, at the first Ref that needs it.
func missingLinks(st *store.Store) []error {
	var findings []error
	seen := map[reflect.Type]bool{}
	for _, ref := range st.Objects.Model.RefFields() {
		if _, err := st.Loader().Linked(ref.Target); err != nil && !seen[ref.Target] {
			findings = append(findings, fault.At("", ref.Label, err))
		}
		seen[ref.Target] = true
	}
	return findings
}

// sharedNames finds the pairs of types that have the same keys on one backend. If both were given the name, they are
// taken to be two views of one collection.
func sharedNames(stores []*store.Store) []error {
	var findings []error
	for i, a := range stores {
		for _, b := range stores[i+1:] {
			base, first, second := a.Objects.Keys.Base(), a.Objects.Model.Elem, b.Objects.Model.Elem
			if base != b.Objects.Keys.Base() || first == second || a.Named && b.Named {
				continue
			}
			// Types of one name, such as those of two packages called "model", print alike.
			names := []string{first.String(), second.String()}
			if names[0] == names[1] {
				names = []string{first.PkgPath() + "." + first.Name(), second.PkgPath() + "." + second.Name()}
			}
			slices.Sort(names)
			findings = append(findings, fault.New(fault.ErrInvalid,
				"%s and %s are both stored under %q, so each takes the other's objects for its own: give one another name with WithName, or give both this one if they are meant to share it",
				names[0], names[1], base))
		}
	}
	return findings
}
