package flat

import (
	"bytes"
	"errors"
	"testing"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add(uint64(0), false, []byte{})
	f.Add(uint64(1<<64-1), true, bytes.Repeat([]byte("long"), 40))
	f.Fuzz(func(t *testing.T, number uint64, truth bool, text []byte) {
		whole := AppendBytes(AppendBool(AppendWord(AppendUint(nil, number), number), truth), text)
		read := func(b []byte) (same bool, err error) {
			r := NewReader(b)
			asUint, asWord, gotTruth, gotText := r.Uint(), r.Word(), r.Bool(), r.Text()
			return asUint == number && asWord == number && gotTruth == truth && gotText == string(text), r.Finish()
		}
		if same, err := read(whole); !same || err != nil {
			t.Errorf("the values changed, or: %v", err)
		}
		for size := range len(whole) {
			if _, err := read(whole[:size]); !errors.Is(err, ErrTruncated) {
				t.Errorf("%d of %d bytes gave %v", size, len(whole), err)
			}
		}
		if _, err := read(append(whole, 0)); !errors.Is(err, ErrTrailing) {
			t.Errorf("an extra byte gave %v", err)
		}
	})
}

// FuzzReader makes any series of reads of any bytes.
func FuzzReader(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3}, []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01 and more"))
	f.Add([]byte{3, 4, 0}, []byte("\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, reads, data []byte) {
		r := NewReader(data)
		for _, which := range reads {
			failed, before := r.Err() != nil, r.Len()
			var got uint64
			switch which % 5 {
			case 0:
				got = uint64(r.Byte())
			case 1:
				got = r.Uint()
			case 2:
				got = r.Word()
			case 3:
				if got = uint64(r.Count()); got > uint64(r.Len()) {
					t.Fatalf("a count of %d with %d bytes left", got, r.Len())
				}
			case 4:
				got = uint64(cap(r.Bytes()))
			}
			if failed && (got != 0 || r.Err() == nil) || r.Err() == nil && r.Len() >= before {
				t.Fatalf("read %d gave %d and %v, and went from %d bytes to %d", which%5, got, r.Err(), before, r.Len())
			}
		}
	})
}
