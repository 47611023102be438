package newdriver_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
	"github.com/automap/automap/conformance"
	"github.com/automap/automap/examples/newdriver"
)

func TestConformance(t *testing.T) {
	pool := newPool(t, startServer(t))
	send := direct(pool)
	for name, config := range map[string]rediscmd.Config{"multi": {}, "script": {ScriptReads: true}} {
		t.Run(name, func(t *testing.T) {
			conformance.Run(t, conformance.Config{
				New: func(t *testing.T) backend.Backend {
					_, err := send(t.Context(), "FLUSHALL")
					require.NoError(t, err)
					return newdriver.New(pool, config)
				},
				Dump: func(t *testing.T, _ backend.Backend) backend.Dump {
					dump, err := conformance.DumpRedis(t.Context(), send)
					require.NoError(t, err)
					return dump
				},
			})
		})
	}
}
