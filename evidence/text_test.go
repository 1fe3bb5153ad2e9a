package evidence_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/sequencer/sequencer/core/admit"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/must"
)

var _ admit.Verifier = (*evidence.Registry)(nil)

func TestACheckpointIsASignedNote(t *testing.T) {
	statement := evidence.Statement{Cluster: cluster, Size: 2048, Root: evidence.LeafHash(nil), First: 1025}
	c := must.Get(key("signer").Sign(statement))
	opened := must.Get(note.Open([]byte(c), note.VerifierList(must.Get(note.NewVerifier(key("signer").Public().String())))))
	if want := "sequencer/test\n2048\nbjQLnP+zepicpUTmu3gKLHiQHT+zNzh2hRGjBhevoB0=\nblock 1025 2048\n"; opened.Text != want {
		t.Errorf("the text is %q", opened.Text)
	}
	cosigned := must.Get(note.Sign(opened, must.Get(note.NewSigner(keyText("witness")))))
	v := verifier()
	v.Keys = append(v.Keys, v.Keys[0], key("next").Public())
	for _, text := range []string{string(c), string(cosigned), evidence.Text([]byte("\ufeff" + strings.ReplaceAll(string(c), "\n", " \r\n")))} {
		if got, err := v.Open(evidence.Checkpoint(text)); got != statement || err != nil {
			t.Errorf("%q opens as %+v and %v", text, got, err)
		}
	}
}

func TestBadCheckpoints(t *testing.T) {
	root := evidence.LeafHash(nil).String()
	signed := func(text string) string {
		return string(must.Get(note.Sign(&note.Note{Text: text}, must.Get(note.NewSigner(keyText("signer"))))))
	}
	good := signed("sequencer/test\n5\n" + root + "\n")
	for text, words := range map[string]string{
		"": "not a sequencer's checkpoint",
		signed("example.com/log\n5\n" + root + "\n"):                             "not a sequencer's checkpoint",
		signed("sequencer/restored\n5\n" + root + "\n"):                          `of cluster "restored", not "test"`,
		signed("sequencer/test\n05\n" + root + "\n"):                             "malformed",
		signed("sequencer/test\n5\n" + root[4:] + "\n"):                          "malformed",
		signed("sequencer/test\n5\n" + root + "\nblock 1 4\n"):                   "malformed",
		signed("sequencer/test\n5\n" + root + "\nblock 6 5\n"):                   "cannot run",
		signed("sequencer/test\n9223372036854775807\n" + root + "\n"):            "more than a tree holds",
		strings.Replace(good, "\n5\n", "\n6\n", 1):                               "signature does not hold",
		string(must.Get(key("other").Sign(evidence.Statement{Cluster: "test"}))): "not a trusted key",
	} {
		_, err := verifier().Open(evidence.Checkpoint(text))
		wantError(t, text, err, words)
	}
	_, err := key("signer").Sign(evidence.Statement{Cluster: "test\n7"})
	wantError(t, "a cluster id with a line break", err, "not one line")
}

func TestASignatureCoversTheWholeEnvelope(t *testing.T) {
	if got, want := string(evidence.Envelope("c", "al", 258, []byte("pay"))),
		"sequencer input v1\x00\x00\x00\x00\x01c\x00\x00\x00\x02al\x00\x00\x00\x00\x00\x00\x01\x02pay"; got != want {
		t.Errorf("the envelope is %q", got)
	}
	var r evidence.Registry
	for _, client := range []string{"alice", "lice"} {
		r.Add(client, key("alice").Public())
	}
	signature := key("alice").SignInput("c", "alice", 1, []byte("pay"))
	if err := r.Verify("c", "alice", 1, []byte("pay"), signature); err != nil {
		t.Error(err)
	}
	for i, err := range []error{
		r.Verify("d", "alice", 1, []byte("pay"), signature),
		r.Verify("ca", "lice", 1, []byte("pay"), signature),
		r.Verify("c", "alice", 2, []byte("pay"), signature),
		r.Verify("c", "alice", 1, []byte("pax"), signature),
		r.Verify("c", "alice", 1, []byte("pay"), signature[1:]),
	} {
		if err == nil {
			t.Errorf("change %d goes unnoticed", i)
		}
	}
}

func TestRegistryAsPeopleTypeIt(t *testing.T) {
	foreign := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	bare := foreign.Public().(ed25519.PublicKey)
	r := must.Get(evidence.ParseRegistry([]byte("\ufeff# our clients\r\n\r\n" +
		key("alice").Public().String() + "  # until May\r\n" +
		"  alice\t" + key("laptop").Public().String() + "\r\n" +
		"bob+bot@example.com " + strings.ToUpper(hex.EncodeToString(bare)) + "\n" +
		"carol " + base64.StdEncoding.EncodeToString(bare))))
	for _, err := range []error{
		r.Verify("c", "alice", 1, nil, key("alice").SignInput("c", "alice", 1, nil)),
		r.Verify("c", "alice", 1, nil, key("laptop").SignInput("c", "alice", 1, nil)),
		r.Verify("c", "bob+bot@example.com", 1, nil, ed25519.Sign(foreign, evidence.Envelope("c", "bob+bot@example.com", 1, nil))),
		r.Verify("c", "carol", 1, nil, ed25519.Sign(foreign, evidence.Envelope("c", "carol", 1, nil))),
	} {
		if err != nil {
			t.Error(err)
		}
	}
	wantError(t, "a key's own name", r.Verify("c", "laptop", 1, nil, key("laptop").SignInput("c", "laptop", 1, nil)), "no key is registered")

	public := key("alice").Public().String()
	for file, words := range map[string]string{
		"# nobody\n":                                    "no key",
		"\n" + keyText("alice"):                         "line 2: this is a private key",
		public[:len(public)-4]:                          "line 1: not a public key",
		hex.EncodeToString(bare):                        "needs the client's name",
		"alice smith " + public:                         "3 words",
		"alice: " + public:                              "nothing but spaces",
		public + " " + public:                           "expected one key",
		"alice " + hex.EncodeToString(make([]byte, 32)): "anyone can sign",
	} {
		_, err := evidence.ParseRegistry([]byte(file))
		wantError(t, file, err, words)
	}
}

func TestKeyFiles(t *testing.T) {
	text := keyText("alice")
	if k := must.Get(evidence.ParsePrivateKey([]byte("\ufeff# mine\r\n" + text + " \r\n\r\n"))); k.Public().String() != key("alice").Public().String() {
		t.Error("a saved key reads as another")
	}
	for _, file := range []string{"", text[:len(text)-2], text + "\n" + text, key("alice").Public().String()} {
		if _, err := evidence.ParsePrivateKey([]byte(file)); err == nil || strings.Contains(err.Error(), text[30:50]) {
			t.Errorf("%q: got %v", file, err)
		}
	}
	for _, name := range []string{"", "a b", "a+b", "#a", "a\x00"} {
		_, err := evidence.GenerateKey(strings.NewReader(text), name)
		wantError(t, name, err, "cannot name a key")
	}
}

func FuzzCheckpoint(f *testing.F) {
	signer, v := key("signer"), verifier()
	f.Add(string(history{}.grown(3, "input").head()))
	f.Add(string(must.Get(signer.Sign(evidence.Statement{Cluster: cluster, Size: 8, First: 1}))))
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = v.Open(evidence.Checkpoint(text))
		if s, err := evidence.Checkpoint(text).Unverified(); err == nil {
			if body, _, _ := strings.Cut(string(must.Get(signer.Sign(s))), "\n\n"); !strings.HasPrefix(text, body+"\n\n") {
				t.Errorf("%q and %q say the same", text, body)
			}
		}
	})
}

func FuzzKeyFiles(f *testing.F) {
	f.Add([]byte(keyText("alice")))
	f.Add([]byte("bob " + key("alice").Public().String() + " # note\r\n" + key("carol").Public().String()))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, _ = evidence.ParsePublicKeys(file)
		_, registryErr := evidence.ParseRegistry(file)
		if k, err := evidence.ParsePrivateKey(file); err == nil && registryErr == nil {
			t.Errorf("the private key of %s passes as a registry", k.Name())
		}
	})
}
