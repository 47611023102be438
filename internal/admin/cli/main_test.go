package cli_test

import (
	"testing"

	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
