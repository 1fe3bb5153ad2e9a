package snapshot

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/format"
	"github.com/sequencer/sequencer/internal/seeded"
	"github.com/sequencer/sequencer/sim"
)

func meta(index uint64) Meta {
	return Meta{Index: index, Term: 2, Journal: record.Position{Seq: 3, Hash: 4}, Members: []byte("members")}
}

func encode(index uint64, sessions, machine []byte) Image {
	writing := func(b []byte) func(io.Writer) error {
		return func(w io.Writer) error { _, err := w.Write(b); return err }
	}
	im, _ := Encode(meta(index), writing(sessions), writing(machine))
	return im
}

func TestRoundTripHoweverItIsCut(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		some := func(name string) []byte {
			return bytes.Repeat([]byte(name), rapid.IntRange(0, 500).Draw(t, name))
		}
		sessions, machine := some("sessions"), some("machine")
		im := slices.Collect(slices.Chunk(bytes.Join(encode(1, sessions, machine), nil), rapid.IntRange(1, 5000).Draw(t, "cut")))
		for range 2 { // reading must leave the image as it was
			c, err := Decode(im)
			if err != nil {
				t.Fatal(err)
			}
			gotMachine, _ := io.ReadAll(c.Machine)
			gotSessions, _ := io.ReadAll(c.Sessions)
			if !reflect.DeepEqual(c.Meta, meta(1)) || !bytes.Equal(gotSessions, sessions) || !bytes.Equal(gotMachine, machine) {
				t.Fatalf("got %+v, %q and %q", c.Meta, gotSessions, gotMachine)
			}
		}
	})
}

func load(m *disktest.Machine) (im Image, ok bool) {
	m.Await(func(e env.Env, done func()) {
		Load(e, "snapshot", func(got Image, err error) { im, ok = got, err == nil; done() })
	})
	return im, ok
}

func save(m *disktest.Machine, im Image) (ok bool) {
	m.Await(func(e env.Env, done func()) { Save(e, "snapshot", im, func(err error) { ok = err == nil; done() }) })
	return ok
}

func saved(t *testing.T) *disktest.Machine {
	m := disktest.New(t, 1)
	if im, ok := load(m); im != nil || !ok || !save(m, encode(1, []byte("sessions"), []byte("machine"))) {
		t.Fatal("no first snapshot")
	}
	return m
}

func TestCrashAfterEveryMutation(t *testing.T) {
	disktest.EveryCrash(t, func(m *disktest.Machine) disktest.Subject {
		var durable, begun uint64
		return disktest.Subject{
			Work: func() {
				for _, ok := load(m); ok && begun < 3; {
					begun++
					if ok = save(m, encode(begun, nil, bytes.Repeat([]byte{1}, 2000))); ok {
						durable = begun
					}
				}
			},
			Recover: func() bool {
				im, ok := load(m)
				if !ok {
					return false
				}
				c, err := Decode(im)
				if im != nil && err != nil || c.Meta.Index < durable || c.Meta.Index > begun {
					m.Fatalf("loaded snapshot %d (%v), want %d to %d", c.Meta.Index, err, durable, begun)
				}
				durable = c.Meta.Index
				return true
			},
		}
	})
}

func TestAnyDamageIsFound(t *testing.T) {
	saved(t).EveryDamage(1, func(m *disktest.Machine, d disktest.Damage) {
		im, _ := load(m)
		if _, err := Decode(im); !errors.Is(err, ErrDamaged) || (im == nil) != (d.What == "removing") {
			m.Fatalf("got %d pieces and %v", len(im), err)
		}
	})
}

func TestFullDiskKeepsTheOldSnapshot(t *testing.T) {
	m := saved(t)
	m.Disk().Fill()
	if save(m, encode(2, nil, nil)) || !m.Up() || len(m.Disk().Files()) != 1 {
		t.Fatalf("want an error and no new file, got %v", m.Disk().Files())
	}
	im, _ := load(m)
	if c, err := Decode(im); err != nil || c.Meta.Index != 1 {
		t.Errorf("got %+v, %v", c.Meta, err)
	}
}

func TestFailedSyncStopsTheProcess(t *testing.T) {
	m := saved(t)
	m.Disk().FailPath(sim.OpSync, "")
	if save(m, encode(2, nil, nil)); m.Up() || !errors.Is(m.LastExit().Err, diskio.ErrSync) {
		t.Errorf("got %v", m.LastExit())
	}
}

func TestLargeSaveIsPaced(t *testing.T) {
	m, im := saved(t), encode(2, nil, make([]byte, 5*diskio.PaceBytes))
	ops := m.Disk().LogMutations()
	save(m, im)
	for _, op := range *ops {
		if op.Kind == sim.OpSync && op.Length > diskio.PaceBytes+maxPiece {
			t.Errorf("one sync covers %d bytes", op.Length)
		}
	}
	if got, _ := load(m); got.Size() != im.Size() {
		t.Errorf("loaded %d bytes of %d", got.Size(), im.Size())
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	newer := imageFormat
	newer.Version++
	if _, err := Decode(Image{newer.Wrap(nil)}); errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "snapshot format version 2") {
		t.Errorf("got %v", err)
	}
}

// FuzzDecode tries a header both as it is, and past its checksum.
func FuzzDecode(f *testing.F) {
	im := encode(1, []byte("sessions"), []byte("machine"))
	header, _ := imageFormat.Unwrap(im[0], ErrDamaged)
	f.Add(header, im[1])
	f.Add(im[0], im[1])
	f.Fuzz(func(t *testing.T, header, body []byte) {
		for _, im := range []Image{{header, body}, {imageFormat.Wrap(header), body}} {
			c, err := Decode(im)
			if err == nil {
				_, err = io.Copy(io.Discard, io.MultiReader(c.Sessions, c.Machine))
			}
			if err != nil && !errors.Is(err, ErrDamaged) && !format.IsNewer(err) {
				t.Fatal(err)
			}
		}
	})
}
