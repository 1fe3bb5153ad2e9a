package envtest

import (
	"io/fs"

	"github.com/sequencer/sequencer/core/env"
)

func diskCases() []testCase {
	return []testCase{
		{"what is missing does not exist", missingDoesNotExist},
		{"writes, gaps and truncation", writesGapsAndTruncation},
		{"a file's operations keep their order", operationsKeepOrder},
		{"open modes", openModes},
		{"directories", directories},
		{"handles outlive names", handlesOutliveNames},
	}
}

func (s *script) tryOpen(path string, mode env.OpenMode) (f env.File, err error) {
	err = await(s, func(done func(error)) {
		s.Disk().Open(path, mode, func(opened env.File, err error) {
			f = opened
			done(err)
		})
	})
	return f, err
}

func (s *script) open(path string, mode env.OpenMode) env.File {
	f, err := s.tryOpen(path, mode)
	if err != nil {
		s.Stop(err)
		s.until(func() bool { return false })
	}
	return f
}

func (s *script) write(f env.File, offset int64, data string) error {
	return await(s, func(done func(error)) { f.WriteAt(offset, []byte(data), done) })
}

func (s *script) create(path, data string) env.File {
	f := s.open(path, env.Create)
	s.is("WriteAt", s.write(f, 0, data), nil)
	return f
}

func (s *script) read(f env.File, offset int64, length int) string {
	return await(s, func(done func(string)) {
		f.ReadAt(offset, length, func(data []byte, err error) {
			s.is("ReadAt", err, nil)
			done(string(data))
		})
	})
}

func (s *script) contents(f env.File) string {
	size := await(s, func(done func(int64)) {
		f.Size(func(size int64, err error) {
			s.is("Size", err, nil)
			done(size)
		})
	})
	data := s.read(f, 0, int(size)+100)
	equal(s, "Size", size, int64(len(data)))
	return data
}

func (s *script) list(dir string, want error) []string {
	return await(s, func(done func([]string)) {
		s.Disk().List(dir, func(names []string, err error) {
			s.is("List of "+dir, err, want)
			done(names)
		})
	})
}

func (s *script) at(path string, operation func(string, func(error))) error {
	return await(s, func(done func(error)) { operation(path, done) })
}

func (s *script) rename(from, to string) error {
	return await(s, func(done func(error)) { s.Disk().Rename(from, to, done) })
}

func missingDoesNotExist(s *script) {
	equal(s, "a new disk", s.list(".", nil), nil)
	for _, mode := range []env.OpenMode{env.ReadOnly, env.ReadWrite} {
		_, err := s.tryOpen("missing", mode)
		s.is("Open", err, fs.ErrNotExist)
	}
	_, err := s.tryOpen("missing/file", env.Create)
	s.is("Create in a missing directory", err, fs.ErrNotExist)
	s.list("missing", fs.ErrNotExist)
	s.is("MakeDir in a missing directory", s.at("missing/dir", s.Disk().MakeDir), fs.ErrNotExist)
	s.is("Remove", s.at("missing", s.Disk().Remove), fs.ErrNotExist)
	s.is("SyncDir", s.at("missing", s.Disk().SyncDir), fs.ErrNotExist)
	s.is("Rename", s.rename("missing", "other"), fs.ErrNotExist)
}

func writesGapsAndTruncation(s *script) {
	f := s.create("file", "abcdef")
	s.is("overwrite", s.write(f, 2, "XY"), nil)
	s.is("write past the end", s.write(f, 8, "z"), nil)
	equal(s, "contents", s.contents(f), "abXYef\x00\x00z")
	equal(s, "a read in the middle", s.read(f, 1, 2), "bX")
	equal(s, "a read past the end", s.read(f, 50, 2), "")
	for _, size := range []int64{3, 5} {
		s.is("Truncate", await(s, func(done func(error)) { f.Truncate(size, done) }), nil)
	}
	equal(s, "shrunk and grown again", s.contents(f), "abX\x00\x00")
	s.is("write across sectors", s.write(f, 3*env.SectorSize-2, "seam"), nil)
	equal(s, "read across sectors", s.read(f, 3*env.SectorSize-3, 9), "\x00seam")
}

func operationsKeepOrder(s *script) {
	f := s.open("file", env.Create)
	var order []string
	step := func(name string) func(error) {
		return func(err error) {
			s.is(name, err, nil)
			order = append(order, name)
			s.resume()
		}
	}
	f.WriteAt(0, []byte("first"), step("write"))
	f.Sync(step("sync"))
	f.ReadAt(0, 9, func(data []byte, err error) { step("read " + string(data))(err) })
	f.Truncate(2, step("truncate"))
	f.WriteAt(2, []byte("n"), step("rewrite"))
	f.Close()
	s.until(func() bool { return len(order) == 5 })
	equal(s, "order", order, []string{"write", "sync", "read first", "truncate", "rewrite"})
	equal(s, "contents", s.contents(s.open("file", env.ReadOnly)), "fin")
}

func openModes(s *script) {
	s.create("file", "kept").Close()
	reader := s.open("file", env.ReadOnly)
	equal(s, "a read-only handle refuses a write", s.write(reader, 0, "x") != nil, true)
	s.is("write", s.write(s.open("file", env.ReadWrite), 4, " on"), nil)
	equal(s, "through the other handle", s.contents(reader), "kept on")
	equal(s, "after Create", s.contents(s.open("file", env.Create)), "")
	equal(s, "through the other handle after Create", s.contents(reader), "")
}

func directories(s *script) {
	disk := s.Disk()
	for _, dir := range []string{"dir", "dir", "dir/b"} {
		s.is("MakeDir", s.at(dir, disk.MakeDir), nil)
	}
	s.create("dir/c", "").Close()
	s.create("dir/a", "").Close()
	s.is("SyncDir", s.at("dir", disk.SyncDir), nil)
	equal(s, "root", s.list(".", nil), []string{"dir"})
	equal(s, "names", s.list("dir", nil), []string{"a", "b", "c"})
	equal(s, "a full directory stays", s.at("dir", disk.Remove) != nil, true)
	for _, path := range []string{"dir/a", "dir/b", "dir/c", "dir"} {
		s.is("Remove", s.at(path, disk.Remove), nil)
	}
	equal(s, "root at the end", s.list(".", nil), nil)
}

func handlesOutliveNames(s *script) {
	old, fresh := s.create("file", "old"), s.create("temporary", "new")
	s.is("Rename", s.rename("temporary", "file"), nil)
	equal(s, "names", s.list(".", nil), []string{"file"})
	equal(s, "under the name", s.contents(s.open("file", env.ReadOnly)), "new")
	equal(s, "the replaced file", s.contents(old), "old")
	s.is("Remove", s.at("file", s.Disk().Remove), nil)
	s.is("write to a removed file", s.write(fresh, 3, "er"), nil)
	equal(s, "the removed file", s.contents(fresh), "newer")
}
