package ctlcmd_test

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/localcluster"
)

func (s *shell) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// save writes a command's stdout to a file, as Windows would, and returns it.
func (s *shell) save(name string, wantCode int, args ...string) string {
	s.t.Helper()
	code, stdout, stderr := s.run(args...)
	if code != wantCode {
		s.t.Fatalf("%q: want exit %d, got %d: %s", args, wantCode, code, stderr)
	}
	s.write(name, "\ufeff"+strings.ReplaceAll(stdout, "\n", "\r\n"))
	return stdout
}

// saveProof keeps a record's proof and its checkpoint, as name.json and name.txt.
func (s *shell) saveProof(name, seq string) (p evidence.Proof) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.save(name+".json", 0, verify(seq, "--json")...)), &p); err != nil {
		s.t.Fatal(err)
	}
	s.write(name+".txt", strings.TrimSpace(string(p.Checkpoint)))
	return p
}

func verify(args ...string) []string {
	return append([]string{"verify", "--signer-key", "signer.pub"}, args...)
}

func TestKeygen(t *testing.T) {
	t.Chdir(t.TempDir())
	s := &shell{t: t, cluster: new(localcluster.Cluster)}
	s.expect(0, `^alice\+[0-9a-f]{8}\+\S+\n$`, "keygen", "alice")
	before, _ := os.ReadFile("alice.key")
	s.expect(1, `alice.key exists`, "keygen", "alice")
	if after, _ := os.ReadFile("alice.key"); string(after) != string(before) {
		t.Error("the key was replaced")
	}
	if info, err := os.Stat("alice.key"); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key file is %v, %v", info, err)
	}
	s.expect(0, `"name":"bob".*"public_file":"bob.pub"`, "keygen", "--out", "bob.key", "--json")
	s.expect(2, `cannot name a key`, "keygen", "a b")
	s.expect(2, `a private key, where a public one belongs`, "verify", "--signer-key", "alice.key")
}

func TestVerify(t *testing.T) {
	t.Chdir(t.TempDir())
	s := &shell{t: t, cluster: new(localcluster.Cluster)}
	clients, err := evidence.ParseRegistry([]byte(s.save("clients.txt", 0, "keygen", "alice")))
	if err != nil {
		t.Fatal(err)
	}
	stranger := strings.TrimSpace(s.save("strangers.txt", 0, "keygen", "alice", "--out", "other.key"))
	s.cluster = localcluster.Start(1, node.Config{App: log.App(), Keys: clients}, nil)
	t.Cleanup(s.cluster.Close)
	key := s.cluster.StartReaders(log.App())
	s.write("signer.pub", key.Public().String())

	s.expect(0, `cluster local is as signed\nrecords checked: 0`, verify()...)
	s.expect(0, ``, "submit", "--sign", "alice.key", "one", "two", "three")
	s.expect(0, `seq 3 is proven.*\ninput from alice: three\n.*retained.*\n.*signature holds`, verify("3", "--input", "three", "--client-keys", "clients.txt")...)
	s.expect(1, `"three", not the 0 bytes`, verify("3", "--input", "")...)
	s.expect(1, `not-found: .* ends at seq 3`, verify("4")...)
	s.expect(1, `not a trusted key`, "verify", "--signer-key", stranger, "3")
	s.expect(0, `records checked: 3.*\ninput signatures checked: 3`, verify("--client-keys", "clients.txt")...)
	s.expect(1, `seq 1: the signature is not that of client "alice"`, verify("--client-keys", "strangers.txt")...)
	s.expect(2, `give its seq`, verify("--input", "one")...)
	s.expect(2, `--proof: .*nowhere`, verify("--proof", "nowhere")...)

	proof := s.saveProof("two", "2")
	s.expect(0, ``, "submit", "--sign", "alice.key", "four")
	s.expect(0, `seq 4 is proven`, verify("4", "--checkpoint", "two.txt")...)
	s.eventually(0, `records checked: 4`, verify("--journal", s.cluster.Dir())...)
	journal := s.save("journal.jsonl", 0, "tail", "--from", "1", "--json")

	statement, _ := proof.Checkpoint.Unverified()
	statement.Root[0]++
	lie, _ := key.Sign(statement)
	s.write("lie.txt", string(lie))
	s.save("fork.json", 1, verify("4", "--checkpoint", "lie.txt")...)

	s.cluster.Close() // the rest is offline
	s.expect(0, `retained input`, verify("--proof", "two.json", "--input", "two", "--journal", "journal.jsonl")...)
	s.expect(1, `of cluster "local", not "restored"`, verify("--proof", "two.json", "--cluster", "restored")...)
	s.expect(0, `input from alice: one`, verify("1", "--journal", "journal.jsonl", "--checkpoint", "two.txt")...)
	s.expect(0, `records checked: 3.*\nnewer .*: 1\n.*not checked.*: 4`, verify("--journal", "journal.jsonl", "--checkpoint", "two.txt")...)

	lines := strings.SplitAfter(journal, "\n")
	for pattern, text := range map[string]string{
		`record 2: its field "input" is not`: strings.Replace(journal, `"input":"two"`, `"input":"ten"`, 1),
		`seq 3 where seq 2`:                  lines[0] + lines[2],
		`ends at seq 2`:                      lines[0] + lines[1],
		`record 2: unexpected EOF`:           lines[0] + lines[1][:50],
		`--start must give`:                  lines[1] + lines[2],
	} {
		s.write("bad.jsonl", text)
		s.expect(1, pattern, verify("--journal", "bad.jsonl", "--checkpoint", "two.txt")...)
	}
	s.write("trimmed.jsonl", strings.ReplaceAll(lines[1]+lines[2], `Z","kind"`, `+00:00", "kind"`))
	s.expect(0, `records checked: 2, from seq 2`, verify("--journal", "trimmed.jsonl", "--checkpoint", "two.txt", "--start", "two.json")...)

	s.expect(0, `holds: the checkpoints of 3 and of 4 records`, verify("--fraud", "fork.json")...)
	s.save("fraud.json", 1, verify("--journal", "journal.jsonl", "--checkpoint", "lie.txt")...)
	s.expect(2, `give --journal`, verify("--fraud", "fraud.json")...)
	s.expect(0, `holds: the first 3 records`, verify("--fraud", "fraud.json", "--journal", "journal.jsonl")...)
	s.expect(1, `does not hold`, verify("--fraud", "two.json", "--journal", "journal.jsonl")...)
}
