package testbed

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
)

// This file lets a test step in midway through a call that takes many round trips.

// Aligns reports whether a plan is one of the last steps of a deadline's move, in which keys take the root's deadline.
func Aligns(plan backend.WritePlan) bool {
	return slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Kind == backend.ExpireAlong })
}

// ContinuesScan reports whether the plans read a later page of the scan of a key with that ending.
func ContinuesScan(plans []backend.ReadPlan, suffix string) bool {
	continues := func(op backend.Op) bool {
		scans := op.Kind == backend.HScan || op.Kind == backend.HScanQuoted || op.Kind == backend.SScan
		return scans && strings.HasSuffix(op.Key, suffix) && op.Args[0] != "0"
	}
	return slices.ContainsFunc(plans, func(plan backend.ReadPlan) bool { return slices.ContainsFunc(plan.Ops, continues) })
}

// DuringScan replaces the hooks with one that calls change once, before the scan of a key with that ending goes on. The
// test fails if none does.
func (c *Counting) DuringScan(t *testing.T, suffix string, change func()) {
	changed := false
	t.Cleanup(func() { require.True(t, changed, "no scan had a second page") })
	c.SetHooks(Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
		if !changed && ContinuesScan(plans, suffix) {
			changed = true
			change()
		}
		return nil
	}})
}

// Reorder restarts a server, and so leaves it with the same data in another order, as a failover does.
func Reorder(t *testing.T, server *redistest.Server) {
	t.Helper()
	server.Must(t, "SAVE")
	require.NoError(t, server.Restart())
}
