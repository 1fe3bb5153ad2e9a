package ctlcmd_test

import (
	"path/filepath"
	"testing"

	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/examples/log"
)

func TestBackupAndRestore(t *testing.T) {
	s, dir := newShell(t, 1, counter.App()), t.TempDir()
	backup, restored := filepath.Join(dir, "backup"), filepath.Join(dir, "restored")
	s.expect(0, `"total":3`, "submit", `{"delta":1}`, `{"delta":2}`)
	s.expect(0, `^backed up seqs 1 to 2 of cluster local into `, "backup", backup)
	s.expect(1, `not empty`, "backup", backup)

	s.expect(2, `"cluster" not set`, "restore", "--from", backup, "--dir", restored)
	s.expect(1, `needs another id`, "restore", "--from", backup, "--dir", restored, "--cluster", "local")
	s.expect(1, `no such file`, "restore", "--from", backup+"-typo", "--dir", restored, "--cluster", "second")
	s.expect(0, `^{"cluster":"second","app":"counter","first":1,"last":2,`, "restore", "--from", backup, "--dir", restored, "--cluster", "second", "--json")
	s.expect(1, `not empty`, "restore", "--from", backup, "--dir", restored, "--cluster", "third")
}

func TestRestoreNeedsTheApplication(t *testing.T) {
	app := log.App()
	app.Name = "unheard-of"
	s, dir := newShell(t, 1, app), t.TempDir()
	s.expect(0, `^backed up no records`, "backup", dir)
	s.expect(1, `"unheard-of"; run "restore" with the seqnode program`, "restore", "--from", dir, "--dir", t.TempDir(), "--cluster", "second")
}
