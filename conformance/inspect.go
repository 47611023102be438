package conformance

import (
	"context"
	"maps"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func inspectCases() []testCase {
	return []testCase{
		{"inspect/unchanged", "Inspect, if set, writes nothing, and finds nothing denied to a user who passes this suite.", checkInspectWritesNothing},
		{"inspect/context", "Inspect, if set, fails with the error of a context that has ended.", checkInspectObeysContext},
	}
}

func (s *store) needInspect() {
	s.t.Helper()
	if s.info.Inspector == nil {
		s.t.Skip("the driver has no Inspector")
	}
}

func checkInspectWritesNothing(s *store) {
	s.needInspect()
	keys := append(slices.Sorted(maps.Keys(fixture())), missingKey, "{elsewhere}:missing")
	for _, stored := range []backend.Dump{{}, fixture()} {
		s.load(stored)
		// Each key comes first once, since a driver may try its commands on that one.
		for first := range keys {
			req := backend.InspectRequest{Keys: slices.Concat(keys[first:], keys[:first]), Kinds: s.info.Kinds}
			if s.info.Subscriber != nil {
				req.Channels = keys
			}
			setup, err := s.info.Inspector.Inspect(s.t.Context(), req)
			require.NoError(s.t, err)
			assert.Empty(s.t, setup.DeniedCommands)
			assert.Empty(s.t, setup.DeniedKeys)
			assert.Empty(s.t, setup.DeniedChannels)
		}
		s.expect(stored)
	}
}

func checkInspectObeysContext(s *store) {
	s.needInspect()
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	_, err := s.info.Inspector.Inspect(ctx, backend.InspectRequest{Keys: []string{missingKey}})
	assert.ErrorIs(s.t, err, context.Canceled)
}
