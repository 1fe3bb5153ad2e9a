package lock

import (
	"testing"

	"github.com/sequencer/sequencer/sim/simtest"
)

func TestSavedPlans(t *testing.T) { simtest.Plans(t, system, "testdata") }
