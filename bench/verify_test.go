package main

import (
	"cmp"
	"testing"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/load"
)

func TestTallyTakesOnlyEachInputOnceInOrder(t *testing.T) {
	for _, c := range []struct {
		name   string
		inputs []uint64
		good   bool
	}{
		{"whole", []uint64{0, 1, 2}, true},
		{"gap", []uint64{0, 2}, false},
		{"repeat", []uint64{0, 1, 1, 2}, false},
		{"reordered", []uint64{0, 2, 1}, false},
		{"cut short", []uint64{0, 1}, false},
		{"never sent", []uint64{0, 1, 2, 3}, false},
	} {
		var (
			frames record.Frames
			end    record.Position
		)
		for _, n := range c.inputs {
			frames, end = frames.Append(end, &record.Record{Seq: end.Seq + 1, Kind: record.KindInput, Client: "load", Input: load.Stamp(load.Payload(32), n)})
		}
		tally := newTally(map[string]uint64{"load": 3})
		if err := cmp.Or(tally.add(frames), tally.complete()); (err == nil) != c.good {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
