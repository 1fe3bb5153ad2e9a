package signer_test

import (
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/sim"
)

// What has been signed must be on the disk: it is proven again after a power
// loss, when the sources no longer have the records.
func TestCrashAfterEveryMutationAndInEveryRecovery(t *testing.T) {
	const recoveryMutations = 7
	seed := uint64(0)
	disktest.EveryPair(recoveryMutations, func(attach func(*sim.World, *sim.Process)) {
		seed++
		s := newStage(t, seed)
		p := s.signer("signer", signer.Config{Limits: tiny})
		attach(s.World.World, p)
		a := s.asker([]env.Addr{"signer"})
		for range 3 {
			s.write(3)
			must.Get(a.head(s.Last()))
		}
		s.First = s.Last()
		p.PowerOff()
		p.Start()
		s.Run(time.Second)
		for _, seq := range []uint64{1, 6, 9} {
			a.proveAll(seq, seq)
		}
		if repairs := s.signers["signer"].Status().Repairs; repairs > 0 {
			t.Fatalf("run %d: a crash left %d tiles to repair", seed, repairs)
		}
	})
}
