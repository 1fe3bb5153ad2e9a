package nemesis_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/nemesis"
)

// A bench has five nodes that use all of env ten times a second, and note
// what goes wrong.
type bench struct {
	*sim.World
	nemesis  *nemesis.Nemesis
	symptoms []string
	heard    map[[2]env.Addr]time.Duration // when each last heard from each
}

const tick = 100 * time.Millisecond

func newBench(t *testing.T, faults ...string) *bench {
	b := &bench{World: sim.New(1), heard: map[[2]env.Addr]time.Duration{}}
	b.nemesis = nemesis.Simulated(b.World, 1)
	for i := range 5 {
		p := b.Add(fmt.Sprint("node", i), b.boot, sim.InZone(fmt.Sprint("zone", i%3)))
		if err := p.Disk().WriteFile("data", bytes.Repeat([]byte{1}, 4096)); err != nil {
			t.Fatal(err)
		}
	}
	b.OnExit(func(p *sim.Process, exit sim.Exit) { b.note(p.Name() + " " + exit.String()) })
	for _, line := range faults {
		f, err := fault.Parse(line)
		if err != nil {
			t.Fatal(err)
		}
		b.nemesis.Add(f, f.At)
	}
	return b
}

func (b *bench) note(symptom string) { b.symptoms = append(b.symptoms, symptom) }

func (b *bench) noteIf(condition bool, symptom string) {
	if condition {
		b.note(symptom)
	}
}

func (b *bench) boot(e env.Env) {
	gap := func(last *time.Duration, symptom string) {
		b.noteIf(b.Now()-*last > 2*tick, symptom)
		*last = b.Now()
	}
	e.ListenDatagrams(func(from env.Addr, _ []byte) {
		link := [2]env.Addr{from, e.Addr()}
		b.noteIf(b.Now()-b.heard[link] > tick*3/2, "datagram gap")
		b.noteIf(b.heard[link] > 0 && b.Now()-b.heard[link] < tick/10, "datagram twice")
		b.heard[link] = b.Now()
	})
	var streamed, ticked time.Duration
	e.Listen("s", func(env.Conn) env.Handler {
		return env.Callbacks{OnMessage: func(from []byte) {
			if env.Addr(from) != e.Addr() {
				streamed = b.Now()
			}
		}}
	})
	conn := e.Dial("node1", "s", env.Callbacks{OnClosed: func(err error) { b.note(err.Error()) }})
	var timer env.Timer
	timer = env.After(e, 0, func() {
		timer.Reset(tick)
		env.Sometimes("tick").Hit(e)
		gap(&ticked, "tick gap")
		b.noteIf(e.Addr() == "node1" && b.Now()-streamed > 3*tick, "silent stream")
		b.noteIf(e.Wall().Sub(b.Wall()).Abs() > tick, "wrong time")
		_ = conn.Send([]byte(e.Addr())) // OnClosed tells
		for _, p := range b.Processes() {
			_ = e.SendDatagram(p.Addr(), make([]byte, 100)) // it is small enough
		}
		b.useDisk(e)
	})
}

func (b *bench) useDisk(e env.Env) {
	began := b.Now()
	check := func(err error) bool {
		if err != nil {
			b.note(err.Error())
		}
		b.noteIf(b.Now()-began > tick, "slow disk")
		return err == nil
	}
	e.Disk().Open("data", env.ReadWrite, func(f env.File, err error) {
		if check(err) {
			f.ReadAt(0, 4096, func(data []byte, err error) {
				b.noteIf(check(err) && bytes.Count(data, []byte{1}) != 4095 && began > tick, "wrong data")
			})
			f.WriteAt(0, []byte{2}, func(err error) { check(err) })
			f.Sync(func(err error) { check(err) })
		}
	})
	e.Disk().Open("scratch", env.Create, func(_ env.File, err error) { check(err) })
}

func (b *bench) run(t *testing.T, d time.Duration) {
	t.Helper()
	if err := b.RunFor(d); err != nil {
		t.Fatal(err)
	}
}

func (b *bench) hears(from, to env.Addr) bool { return b.Now()-b.heard[[2]env.Addr{from, to}] < 2*tick }

func TestEveryKindShows(t *testing.T) {
	untested := fault.Kinds()
	for line, symptom := range map[string]string{
		"partition minority:node": "datagram gap", "isolate node0": "datagram gap", "one-way node0": "datagram gap",
		"bridge node0": "datagram gap", "ring all:node": "datagram gap", "cut-link node0": "datagram gap",
		"flap node0 by=300ms": "datagram gap", "cut-zone zone:any": "datagram gap", "clog node0": "datagram twice",
		"half-open node1": "silent stream", "late-messages node1": "silent stream", "reset node1": "connection reset",
		"bandwidth node0 count=200": "datagram gap", "delay node0 by=1s": "datagram gap",
		"loss node0 percent=50": "datagram gap", "duplicate node0 percent=50": "datagram twice",

		"kill node0": "node0 killed", "pause node0": "tick gap", "power-loss node0": "node0 lost power",
		"blackout all": "node4 lost power", "crash-at-disk-op node0 count=3": "node0 killed",
		"crash-at-probe node0 probe=tick power=true": "node0 lost power", "crash-in-recovery node0 power=true": "node0 lost power",
		"wipe node0": "file does not exist", "kill trigger after=tick lag=1ms": "killed",

		"slow-disk node0 by=1s": "slow disk", "disk-stall node0": "slow disk", "torn-write node0": "node0 lost power",
		"lost-entry node0 by=1ms": "node0 lost power", "failed-sync node0": "sync data: input/output error",
		"read-error node0 percent=50": "read data: input/output error", "write-error node0": "write data: input/output error",
		"disk-full node0": "no space", "bit-flip node0 path=data": "wrong data", "truncate node0": "wrong data",
		"misdirect node0": "wrong data",

		"clock-skew node0 by=-1h": "wrong time", "clock-drift node0 percent=200": "wrong time", "clock-jump node0 by=1s": "wrong time",
	} {
		b := newBench(t, "1s "+line+" for=1s")
		b.run(t, time.Second-1)
		early := slices.Clone(b.symptoms)
		b.run(t, 4*time.Second)
		strike := b.nemesis.Strikes()[0]
		untested = slices.DeleteFunc(untested, func(k fault.Kind) bool { return k == strike.Kind })
		if len(early) > 0 || len(strike.Victims) == 0 || !strings.Contains(strings.Join(b.symptoms, "\n"), symptom) {
			t.Errorf("%s: want %q; it hit %v, with %q before and %q after", line, symptom, strike.Victims, early, slices.Compact(b.symptoms))
		}
		if !b.hears("node0", "node2") || !b.hears("node2", "node0") {
			t.Errorf("%s did not end", line)
		}
	}
	if len(untested) > 0 {
		t.Errorf("untested: %v", untested)
	}
}

func TestHealingSomeLeavesTheRestBroken(t *testing.T) {
	b := newBench(t, "1s ring all:node for=2s", "1s kill node0,node4 for=2s", "1s isolate node3 for=2s", "3s pause all")
	b.run(t, 2*time.Second)
	b.nemesis.Heal("node0", "node1", "node2")
	b.run(t, time.Minute)
	if !b.hears("node0", "node1") || !b.hears("node1", "node2") || !b.hears("node2", "node0") || b.hears("node3", "node1") || b.Process("node4").Up() {
		t.Errorf("after healing three: %v", b.heard)
	}
	b.nemesis.HealAll()
	b.run(t, time.Second)
	if !b.hears("node3", "node4") || !b.hears("node4", "node1") {
		t.Errorf("after healing all: %v", b.heard)
	}
}

func TestVeto(t *testing.T) {
	b := newBench(t, "1s bit-flip node0", "1.1s misdirect node1", "1.3s wipe node2", "1.4s kill node3")
	var asked []string
	b.nemesis.Veto = func(f fault.Fault, process, path string) bool {
		asked = append(asked, fmt.Sprint(f.Kind, ":", process, ":", path))
		return true
	}
	b.run(t, 2*time.Second)
	if want := []string{"bit-flip:node0:data", "misdirect:node1:data", "wipe:node2:", "kill:node3:"}; !slices.Equal(asked, want) || len(b.symptoms) > 0 {
		t.Errorf("asked about %q, with the symptoms %q", asked, b.symptoms)
	}
}
