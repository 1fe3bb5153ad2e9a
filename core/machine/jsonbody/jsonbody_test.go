package jsonbody_test

import (
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/machine/jsonbody"
)

type body struct {
	N    int64
	Name string
	Tags []string
}

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		`{"n":5}`, "{\"n\":5}\n", "\r\n{\r\n \"N\": 5\r\n}\r\n\r\n", "\xef\xbb\xbf{\"n\":5}",
		"\xff\xfe{\x00\"\x00n\x00\"\x00:\x005\x00}\x00",
	} {
		var got body
		if err := jsonbody.Decode([]byte(text), &got); err != nil || got.N != 5 {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, cause string }{
		{" \n", "empty"},
		{`{"n":`, "ends too early"},
		{`n=5`, "not JSON"},
		{`[5]`, "must be a JSON object"},
		{`{"n":"5"}`, `"n" must be a whole number`},
		{`{"n":1.5}`, "got number 1.5"},
		{`{"n":9223372036854775808}`, "fits in 64 bits"},
		{`{"name":5}`, "must be a string"},
		{`{"tags":5}`, "must be an array"},
		{`{"m":5}`, `unknown field "m"`},
		{`{"n":5}{"n":6}`, "ends at byte 7"},
		{"{\"name\":\"caf\xe9\"}", "UTF-8"},
	} {
		err := jsonbody.Decode([]byte(c.text), new(body))
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(c.cause)) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.cause)
		}
	}
}
