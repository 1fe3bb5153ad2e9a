// Package mixed has a state machine beside code for the real world.
//
//sim:real it is a command
package mixed

import (
	"os"
	"time"

	"github.com/sequencer/sequencer/core/machine"
)

type stamper struct{ last time.Time }

func (s *stamper) Apply(*machine.Context, []byte) {}
func (s *stamper) Restore()                       { s.last = stamp() }

func stamp() time.Time { return time.Now() } // want real clock

func Main() { os.Exit(0) }
