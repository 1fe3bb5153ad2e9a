package statefile

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/internal/format"
	"github.com/sequencer/sequencer/sim"
)

var errCrashed = errors.New("crashed")

func save(m *disktest.Machine, value string) error {
	err := errCrashed
	m.Await(func(e env.Env, done func()) {
		Save(e, "value", []byte(value), func(failed error) { err = failed; done() })
	})
	return err
}

func load(m *disktest.Machine) (value string, err error) {
	err = errCrashed
	m.Await(func(e env.Env, done func()) {
		Load(e, "value", func(data []byte, failed error) { value, err = string(data), failed; done() })
	})
	return value, err
}

func saved(t disktest.T) *disktest.Machine {
	m := disktest.New(t, 1)
	m.Must(save(m, "old"))
	m.Must(save(m, "new"))
	return m
}

func TestCrashAfterEveryMutation(t *testing.T) {
	disktest.EveryCrash(t, func(m *disktest.Machine) disktest.Subject {
		possible := []string{""}
		return disktest.Subject{
			Work: func() {
				for _, value := range []string{"one", strings.Repeat("two", 400), "three"} {
					if possible = append(possible, value); save(m, value) != nil {
						return
					}
					possible = []string{value}
				}
			},
			Recover: func() bool {
				value, err := load(m)
				if errors.Is(err, ErrDamaged) {
					m.Fatalf("%v", err)
				}
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
					return false
				}
				if !slices.Contains(possible, value) {
					m.Fatalf("loaded %q, want one of %q", value, possible)
				}
				possible = []string{value}
				return true
			},
		}
	})
}

func TestOneBadCopyIsRepaired(t *testing.T) {
	saved(t).EveryDamage(1, func(m *disktest.Machine, _ disktest.Damage) {
		if value, err := load(m); value != "new" || err != nil || !slices.Equal(m.Contents("value"), m.Contents("value.copy")) {
			m.Fatalf("loaded %q, %v, or the copies differ", value, err)
		}
	})
}

func TestLosingBothCopiesIsDamage(t *testing.T) {
	for _, lost := range []string{"value", "value.copy"} {
		m := saved(t)
		m.Must(m.Disk().Remove(lost))
		m.EveryDamage(1, func(m *disktest.Machine, d disktest.Damage) {
			if _, err := load(m); d.What != "removing" && (!errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist)) {
				m.Fatalf("got %v", err)
			}
		})
	}
}

func TestFailuresLoseNothing(t *testing.T) {
	m := saved(t)
	remove, free := m.Disk().FailPath(sim.OpRead, "value"), m.Disk().Fill()
	if _, err := load(m); !errors.Is(err, env.ErrIO) {
		t.Errorf("Load gave %v", err)
	}
	if err := save(m, "newer"); !errors.Is(err, env.ErrDiskFull) {
		t.Errorf("Save gave %v", err)
	}
	remove()
	free()
	if value, err := load(m); value != "new" || err != nil {
		t.Errorf("loaded %q, %v", value, err)
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	m, newer := saved(t), fileFormat
	newer.Version++
	m.Must(m.Disk().WriteFile("value", newer.Wrap(nil)))
	if _, err := load(m); !format.IsNewer(err) || !strings.Contains(err.Error(), "value: state file format version 2") {
		t.Errorf("got %v", err)
	}
}
