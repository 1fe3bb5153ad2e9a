package record

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func samples() []Record {
	return []Record{
		{Seq: 1, Time: -5, Kind: KindInput, Client: "ann", Number: 7, Signature: bytes.Repeat([]byte{9}, SignatureSize),
			Input: []byte("in"), Outputs: []Output{{Reply: true, Data: []byte("out")}, {}}, Overflow: true},
		{Seq: 2, Kind: KindTimer},
		{Seq: 3, Time: 1 << 62, Kind: KindDisconnect, Client: "bob", Input: bytes.Repeat([]byte{0xff}, 200)},
	}
}

func sampleFrames() (frames Frames, at Position) {
	for _, r := range samples() {
		frames, at = frames.Append(at, &r)
	}
	return frames, at
}

func TestRoundTripThroughOneRecord(t *testing.T) {
	var got Record
	for _, want := range samples() {
		raw := want.Append(nil)
		if err := got.Decode(raw); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
		for size := range len(raw) {
			if new(Record).Decode(raw[:size]) == nil {
				t.Errorf("%d of the %d bytes of seq %d decode", size, len(raw), want.Seq)
			}
		}
	}
}

func TestVerifyFindsEveryFlippedBit(t *testing.T) {
	frames, end := sampleFrames()
	if got, err := frames.Verify(Position{}); got != end || err != nil {
		t.Fatalf("got %v, %v", got, err)
	}
	for bit := range 8 * len(frames) {
		frames[bit/8] ^= 1 << (bit % 8)
		if _, err := frames.Verify(Position{}); err == nil {
			t.Errorf("bit %d went unnoticed", bit)
		}
		frames[bit/8] ^= 1 << (bit % 8)
	}
}

func TestVerifyHoldsFramesToTheirPlace(t *testing.T) {
	frames, _ := sampleFrames()
	_, rest, first := frames.Cut(1)
	for _, c := range []struct {
		prev Position
		want error
	}{{first, nil}, {Position{Seq: 1}, nil}, {Position{1, first.Hash + 1}, ErrNotNext}, {Position{}, ErrNotNext}, {Position{Seq: 2}, ErrNotNext}} {
		if _, err := rest.Verify(c.prev); !errors.Is(err, c.want) {
			t.Errorf("after %v: got %v, want %v", c.prev, err, c.want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, r := range samples() {
		f.Add(r.Append(nil))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var r, again Record
		if r.Decode(raw) != nil {
			return
		}
		if err := again.Decode(r.Append(nil)); err != nil || !cmp.Equal(r, again, cmpopts.EquateEmpty()) {
			t.Errorf("%+v came back as %+v, %v", r, again, err)
		}
	})
}

func FuzzFrames(f *testing.F) {
	frames, _ := sampleFrames()
	f.Add([]byte(frames))
	f.Add([]byte(frames[:len(frames)-1]))
	f.Fuzz(func(t *testing.T, b []byte) {
		end, err := Frames(b).Verify(Position{})
		if err != nil {
			return
		}
		if head, tail, at := Frames(b).Cut(end.Seq); len(head) != len(b) || len(tail) != 0 || at != end {
			t.Errorf("verified up to %v, but the frames end at %v", end, at)
		}
	})
}
