package check

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestFileRoundTrip(t *testing.T) {
	h := appendHistory(random(1), shape{ops: 50, clients: 3, keys: 2, unknown: 0.2, failed: 0.2})
	var file bytes.Buffer
	if err := h.Write(&file); err != nil {
		t.Fatal(err)
	}
	asSaved := "\ufeff" + strings.NewReplacer("\n", "\r\n\r\n", `"ok"`, `"OK"`, `"read"`, `"Read"`).Replace(file.String())
	for _, text := range []string{file.String(), asSaved} {
		got, err := ReadHistory[Txn](strings.NewReader(text))
		if diff := cmp.Diff(h, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("error %v, difference %s", err, diff)
		}
	}
}

func TestBadLineIsNamed(t *testing.T) {
	const good = `{"call":1,"return":2,"outcome":"ok","op":{"kind":"read"}}`
	for line, want := range map[string]string{
		`{"call":1,`: "unexpected EOF",
		good + good:  "more after",
		`{"call":1,"return":2,"outcome":"ok","op":{"kind":"read","valeu":1}}`: `"valeu"`,
		`{"call":1,"return":2,"outcome":"info","op":{"kind":"read"}}`:         `outcome is "info"`,
		`{"call":1,"return":2,"outcome":"ok","op":{"kind":"get"}}`:            `kind is "get"`,
		`{"call":3,"return":2,"outcome":"ok","op":{"kind":"read"}}`:           "before the call",
		`{"call":1,"outcome":"ok","op":{"kind":"read"}}`:                      `"return" is missing`,
		`{"return":2,"outcome":"ok","op":{"kind":"read"}}`:                    `"call" is missing`,
	} {
		_, err := ReadHistory[RegisterOp](strings.NewReader(good + "\n\n" + line))
		if err == nil || !strings.Contains(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s on line 3", line, err, want)
		}
	}
}

func FuzzReadAndCheck(f *testing.F) {
	for seed := range 5 {
		var file bytes.Buffer
		if err := appendHistory(random(seed), shape{ops: 4, clients: 2, keys: 2, unknown: 0.2}).Write(&file); err != nil {
			f.Fatal(err)
		}
		f.Add(file.Bytes())
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if h, err := ReadHistory[Txn](bytes.NewReader(file)); err == nil {
			if r := Append(h); (r.Verdict == Valid) != (len(r.Anomalies) == 0) {
				t.Errorf("%s with %d anomalies", r.Verdict, len(r.Anomalies))
			}
		}
	})
}
