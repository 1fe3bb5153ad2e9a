package format

import (
	"bytes"
	"errors"
	"testing"
)

var errDamaged = errors.New("damaged")

func TestEveryFlippedBitIsDamageAndNotANewerVersion(t *testing.T) {
	f := Format{Name: "test", Magic: "TEST", Version: 1}
	for bit := range 8 * len(f.Wrap([]byte("payload"))) {
		b := f.Wrap([]byte("payload"))
		b[bit/8] ^= 1 << (bit % 8)
		if _, err := f.Unwrap(b, errDamaged); !errors.Is(err, errDamaged) || IsNewer(err) {
			t.Errorf("bit %d: got %v", bit, err)
		}
	}
}

func TestVersionsAndKinds(t *testing.T) {
	ours := Format{Name: "test", Magic: "TEST", Version: 2}
	_, err := ours.Unwrap(Format{Magic: "TEST", Version: 3}.Wrap(nil), errDamaged)
	if want := "test format version 3 is newer than this build reads (2): run a newer release"; !IsNewer(err) || err.Error() != want {
		t.Errorf("a newer version gave %v", err)
	}
	if _, err := ours.Unwrap(Format{Magic: "ELSE", Version: 3}.Wrap(nil), errDamaged); !errors.Is(err, errDamaged) {
		t.Errorf("another kind of file gave %v", err)
	}
}

func FuzzUnwrap(f *testing.F) {
	ours := Format{Name: "test", Magic: "TEST", Version: 1}
	f.Add(ours.Wrap([]byte("payload")))
	f.Add([]byte("TEST\x01\x00\x00\x00\xff\xff\xff\xff...."))
	f.Fuzz(func(t *testing.T, b []byte) {
		if payload, err := ours.Unwrap(b, errDamaged); err == nil && int64(len(payload)) != Size(b)-Overhead {
			t.Errorf("got %d bytes from an envelope of %d", len(payload), Size(b))
		}
		if payload, err := ours.Unwrap(ours.Wrap(b), errDamaged); err != nil || !bytes.Equal(payload, b) {
			t.Errorf("a round trip gave %q, %v", payload, err)
		}
	})
}
