package wal

import (
	"io/fs"
	"slices"
)

// Inspect returns what Open would recover from a directory with these sorted
// names, whose files read returns. It is pure.
func Inspect(names []string, read func(name string) []byte) (Recovered, error) {
	r := &recovery{names: names, read: func(number uint32, done func([][]byte, error)) {
		if name := segmentName(number); slices.Contains(names, name) {
			done([][]byte{read(name)}, nil)
			return
		}
		done(nil, fs.ErrNotExist)
	}}
	var err error
	if r.scan(func(failed error) { err = failed }); err != nil {
		return Recovered{}, err
	}
	_, err = r.interpret()
	return r.contents, err
}
