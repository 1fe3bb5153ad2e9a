package node_test

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

var exhaustive = flag.Bool("exhaustive", false, "try every pair of crashes, and damage at many more bytes")

// ledger is a cluster with tiny files, and a list of what it has acknowledged.
type ledger struct {
	*cluster
	acked [][]byte // by seq, from 1
}

func newLedger(t *testing.T, seed uint64, size int) *ledger {
	return &ledger{cluster: newCluster(t, seed, size, withApp(log.App()), func(c *node.Config) {
		l := &c.Limits
		l.SnapshotBytes, l.WALSegmentBytes, l.JournalSegmentBytes, l.ScrubInterval = 1200, 2560, 900, time.Second
	})}
}

// write submits pairs of inputs that must stay together, each until it is acknowledged.
func (l *ledger) write(pairs int) {
	l.t.Helper()
	for range pairs {
		next := len(l.acked) + 1
		pair := [][]byte{fmt.Appendf(nil, "%100d", next), fmt.Appendf(nil, "%50d", next+1)}
		if receipts, err := l.submit(inputs(pair...)); err != nil || receipts[0].Seq != uint64(next) {
			l.t.Fatalf("the input for seq %d got %+v, %v", next, receipts, err)
		}
		l.acked = append(l.acked, pair...)
	}
}

// audit has each member serve all that it keeps, which must be what was acknowledged.
func (l *ledger) audit() {
	l.t.Helper()
	l.converge(uint64(len(l.acked)))
	for _, m := range l.members {
		var at record.Position
		l.user.Do(func(e env.Env) {
			f := transport.NewFollowerFromOldest(e, transport.Config{Seeds: []env.Addr{m.Addr()}, SeedsOnly: true})
			var check func(transport.Page, error)
			check = func(p transport.Page, _ error) {
				var r record.Record
				for frame := range p.Frames.All() {
					if r.Decode(frame.Raw()) != nil || r.Seq > uint64(len(l.acked)) || !bytes.Equal(r.Input, l.acked[r.Seq-1]) {
						l.world.Fail("served-as-acknowledged", "%s served %q at seq %d", m.Name(), r.Input, r.Seq)
					}
				}
				if at = p.End; at.Seq == uint64(len(l.acked)) {
					f.Close()
					return
				}
				f.Next(check)
			}
			f.Next(check)
		})
		l.await(m.Name()+" to serve its journal", func() bool { return at.Seq == uint64(len(l.acked)) })
	}
}

// A story is a workload that one member's disk is put through.
type story struct {
	name    string
	size    int
	reaches []env.Sometimes
	damages bool // a node may rightly find damage in it
	tell    func(l *ledger, v *victim)
}

type victim struct {
	*member
	away    bool   // the story is keeping it down
	crashed func() // called once, at its next crash
}

func stories() []story {
	return []story{{
		name: "alone", size: 1,
		reaches: []env.Sometimes{"wal.segment-recycled", "journal.trimmed"},
		tell: func(l *ledger, _ *victim) {
			l.write(10)
			l.trim(12)
			l.write(4)
		},
	}, {
		name: "install", size: 3,
		reaches: []env.Sometimes{"wal.segment-recycled", "node.snapshot-installed", "node.journal-backfilled"},
		tell:    catchUp(func(*ledger) {}),
	}, {
		name: "install after a trim", size: 3, damages: true,
		reaches: []env.Sometimes{"node.backfill-skipped-trimmed"},
		tell:    catchUp(func(l *ledger) { l.trim(24); l.write(4) }),
	}, {
		name: "rejoin", size: 3, damages: true,
		reaches: []env.Sometimes{"node.rejoined"},
		tell: func(l *ledger, v *victim) {
			l.write(3)
			l.converge(6)
			v.Kill()
			if err := v.Disk().Truncate("snapshot/current", 9); err != nil {
				l.t.Fatal(err)
			}
		},
	}}
}

// catchUp is the story of a victim that was away for too long to get the log.
func catchUp(meanwhile func(*ledger)) func(*ledger, *victim) {
	return func(l *ledger, v *victim) {
		l.write(2)
		v.away = true
		v.Kill()
		l.write(12)
		meanwhile(l)
		// From here on, every acknowledgement rests on the victim. When it
		// crashes, so does the only other node that has them.
		leader := l.leader()
		other := l.members[slices.IndexFunc(l.members, func(m *member) bool { return m != leader && m != v.member })]
		other.Kill()
		v.away = false
		v.Start()
		l.await("the install", func() bool { return v.status().Ready })
		v.crashed = func() {
			leader.PowerOff()
			other.Start()
		}
		l.write(8)
		v.crashed = nil
		leader.Start()
		other.Start()
	}
}

func (l *ledger) trim(before uint64) {
	if err := l.admin(wire.Admin{Op: wire.OpTrim, Seq: before}); err != nil {
		l.t.Fatal(err)
	}
}

// play tells a story with trouble for the last member. No trouble of this kind
// may be taken for damage.
func (s story) play(t *testing.T, trouble func(*ledger, *victim)) *ledger {
	l := newLedger(t, 1, s.size)
	v := &victim{member: l.members[s.size-1]}
	disktest.Supervise(l.world, v.Process, func() bool {
		if crashed := v.crashed; crashed != nil {
			v.crashed = nil
			l.world.After(0, crashed)
		}
		return !v.away
	})
	trouble(l, v)
	s.tell(l, v)
	l.write(1)
	l.audit()
	for _, probe := range []env.Sometimes{"wal.damaged", "journal.damaged", "node.log-lost"} {
		if l.world.Reached(probe) > 0 && !s.damages {
			t.Errorf("it reached %s", probe)
		}
	}
	return l
}

func TestCrashAfterEveryMutation(t *testing.T) {
	const recoveryMutations = 24 // more than a start makes
	for _, s := range stories() {
		calm := s.play(t, func(*ledger, *victim) {})
		for _, probe := range s.reaches {
			if calm.world.Reached(probe) == 0 {
				t.Errorf("the story %q does not reach %s", s.name, probe)
			}
		}
		var recoveries [][]int
		var oneAfterAnother []int
		for k := 1; k <= recoveryMutations; k++ {
			if oneAfterAnother = append(oneAfterAnother, k); *exhaustive {
				recoveries = append(recoveries, []int{k})
			}
		}
		for n := 1; n <= calm.members[s.size-1].Disk().Mutations(); n++ {
			for _, kind := range disktest.Crashes() {
				for _, then := range append(recoveries, oneAfterAnother) {
					if kind != disktest.PowerLoss && !*exhaustive {
						if then = nil; s.damages {
							continue
						}
					}
					t.Run(fmt.Sprintf("%s/%s at %d then %v", s.name, kind, n, then), func(t *testing.T) {
						s.play(t, func(l *ledger, v *victim) { kind.Series(l.world, v.Process, append([]int{n}, then...)...) })
					})
					if t.Failed() {
						return
					}
				}
			}
		}
	}
}

// spell injects a mishap into every operation for a while, from the nth on.
func spell(l *ledger, v *victim, n int, counts func(sim.DiskOp) bool, mishap sim.Mishap) (began *bool) {
	began = new(bool)
	var remove func()
	remove = v.Disk().Inject(func(op sim.DiskOp) sim.Mishap {
		if !counts(op) {
			return sim.NoMishap
		}
		if n--; n == 0 {
			*began = true
			l.world.After(600*time.Millisecond, remove)
		}
		if *began {
			return mishap
		}
		return sim.NoMishap
	})
	return began
}

func TestEveryFullDiskAndReadErrorPasses(t *testing.T) {
	for _, s := range stories() {
		for mishap, counts := range map[sim.Mishap]func(sim.DiskOp) bool{
			sim.NoSpace: func(op sim.DiskOp) bool { return op.Grows },
			sim.IOError: func(op sim.DiskOp) bool { return !op.Kind.Mutates() },
		} {
			for n, began := 1, new(true); *began && !t.Failed(); n++ {
				t.Run(fmt.Sprintf("%s/mishap %d from %d", s.name, mishap, n), func(t *testing.T) {
					s.play(t, func(l *ledger, v *victim) { began = spell(l, v, n, counts, mishap) })
				})
			}
		}
	}
}
