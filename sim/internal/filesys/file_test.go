package filesys

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// twin is the obvious model of a file: every version of every sector that the
// device might hold.
type twin struct {
	cache    []byte
	sizes    []int // the synced one first
	versions [twinSectors][][]byte
	dirty    [twinSectors]bool
}

const twinSectors = 8

func newTwin() *twin {
	t := &twin{sizes: []int{0}}
	for s := range t.versions {
		t.versions[s] = [][]byte{sectorOf(nil, s)}
	}
	return t
}

func sectorOf(data []byte, s int) []byte {
	sector := make([]byte, sectorSize)
	copy(sector, data[min(len(data), s*sectorSize):])
	return sector
}

func (t *twin) change(from, to, size int, data []byte) {
	t.cache = append(t.cache, make([]byte, max(0, size-len(t.cache)))...)[:size]
	copy(t.cache[min(from, size):], data)
	t.sizes = append(t.sizes, size)
	for s := from / sectorSize; from < to && s*sectorSize < to; s++ {
		t.versions[s], t.dirty[s] = append(t.versions[s], sectorOf(t.cache, s)), true
	}
}

func (t *twin) sync() {
	t.sizes = []int{len(t.cache)}
	for s, dirty := range t.dirty {
		if dirty {
			t.versions[s], t.dirty[s] = [][]byte{sectorOf(t.cache, s)}, false
		}
	}
}

func (t *twin) allows(data []byte) bool {
	for s := 0; s*sectorSize < len(data); s++ {
		part := data[s*sectorSize : min(len(data), (s+1)*sectorSize)]
		if !slices.ContainsFunc(t.versions[s], func(v []byte) bool { return bytes.HasPrefix(v, part) }) {
			return false
		}
	}
	return len(data) >= slices.Min(t.sizes) && len(data) <= slices.Max(t.sizes)
}

func TestFileAgreesWithItsTwin(t *testing.T) {
	const limit = twinSectors * sectorSize
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		f, model := new(File), newTwin()
		for step := range 20 {
			switch from, size := r.IntN(limit), len(model.cache); r.IntN(8) {
			case 0:
				f.Truncate(int64(from))
				model.change(min(from, size), max(from, size), from, nil)
			case 1, 2:
				f.Sync()
				model.sync()
			case 3:
				f.FailSync(r)
				model.dirty = [twinSectors]bool{}
			default:
				data := bytes.Repeat([]byte{byte(step * r.IntN(2))}, 1+r.IntN(min(1500, limit-from)))
				f.Write(int64(from), data)
				model.change(from, from+len(data), max(size, from+len(data)), data)
			}
			crashed := f.clone()
			crashed.losePower(r)
			durable := f.ReadDurable(0, limit)
			switch {
			case !bytes.Equal(f.Read(0, limit), model.cache):
				t.Fatalf("seed %d, step %d: reads differ", seed, step)
			case !model.allows(crashed.Read(0, limit)):
				t.Fatalf("seed %d, step %d: a power loss left what was never written, or lost what was synced", seed, step)
			case !model.allows(durable) || len(durable) != model.sizes[0]:
				t.Fatalf("seed %d, step %d: the durable view is wrong", seed, step)
			}
		}
	}
}

func TestPowerLossKeepsAnySubsetOfSectors(t *testing.T) {
	seen := map[[3]byte]bool{}
	for seed := range uint64(300) {
		f := new(File)
		f.Truncate(3 * sectorSize)
		f.Sync()
		f.Write(0, bytes.Repeat([]byte{1}, 3*sectorSize))
		f.losePower(rand.New(rand.NewPCG(seed, 0)))
		data := f.Read(0, 3*sectorSize)
		seen[[3]byte{data[0], data[sectorSize], data[2*sectorSize]}] = true
	}
	if len(seen) != 8 {
		t.Errorf("only these subsets came up: %v", seen)
	}
}

func TestZerosTakeNoMemory(t *testing.T) {
	f := new(File)
	f.Write(0, make([]byte, 1<<20))
	if f.Size() != 1<<20 || cap(f.data)+cap(f.undo) > 0 {
		t.Errorf("size %d, with %d bytes stored", f.Size(), cap(f.data)+cap(f.undo))
	}
}
