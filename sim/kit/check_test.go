package kit_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sequencer/sequencer/sim/kit"
)

func TestEachCheckPassesAndFails(t *testing.T) {
	type pair struct{ name, text string }
	long := strings.Repeat("x", 50)
	for _, c := range []struct {
		check     kit.Check
		good, bad any
		diff      string
	}{
		{kit.Equal(5), uint64(5), int64(6), "got 6, want 5"},
		{kit.Equal(-1), int8(-1), ^uint64(0), "want -1"},
		{kit.Equal(256), 256.0, uint8(0), "got 0, want 256"},
		{kit.Equal(time.Duration(5)), time.Duration(5), 5, "got 5, want 5ns"},
		{kit.Equal("a"), []byte("a"), nil, `got nil, want "a"`},
		{kit.Equal(nil), (*pair)(nil), io.EOF, `got error("EOF"), want nil`},
		{kit.Equal(io.EOF), fmt.Errorf("reading: %w", io.EOF), errors.New("other"), `want error("EOF")`},
		{kit.Equal("EOF"), io.EOF, io.ErrUnexpectedEOF, `got "unexpected EOF"`},
		{kit.Equal(pair{"a", long}), pair{"a", long}, pair{"b", long}, "(-want +got)"},
		{kit.Equal(durationpb.New(1)), durationpb.New(1), durationpb.New(2), "nanos:2"},
		{kit.Prefix("order-"), "order-1", "orbit-1", `after 2 bytes it has "bit-" for "der-"`},
		{kit.Prefix("1"), time.Second, 1, "a int, and Prefix needs text"},
		{kit.Suffix("-1"), []byte("order-1"), "order-2", `it ends with "-2"`},
		{kit.Contains("the bank"), errors.New("ask the bank"), "ask the baker", `the nearest is "the bake" at byte 4`},
		{kit.Regexp(`^a+$`), "aaa", "aab", "want a match of `^a+$`"},
		{kit.JSON(`{"a":1,"b":[true,null]}`), ` {"b":[true,null], "a":1.0}`, `{"a":1,"b":[false,null]}`, "$.b[0]: got false, want true"},
		{kit.JSON(`{"a":1}`), map[string]int{"a": 1}, `{"b":1}`, "$.a: is missing, want 1\n  $.b: got 1, want no such key"},
		{kit.JSON(`{"a":"$number","...":0}`), `{"a":3,"b":1}`, `{"a":"3"}`, `$.a: got "3", want "$number"`},
		{kit.JSON(`["$any","$string","$bool"]`), `[{},"",true]`, `[1,2]`, "$: has 2 elements, want 3"},
		{kit.JSON(`9007199254740993`), `9007199254740993`, `9007199254740992`, "got 9007199254740992"},
		{kit.JSON(`{}`), `{}`, `{} x`, "which is not JSON"},
	} {
		if diff := c.check.Diff(c.good); diff != "" {
			t.Errorf("%v refuses %v: %s", c.check, c.good, diff)
		}
		if diff := c.check.Diff(c.bad); !strings.Contains(diff, c.diff) {
			t.Errorf("%v says of %v: %q, want %q in it", c.check, c.bad, diff, c.diff)
		}
	}
	if kit.Regexp("(").Matches("(") || kit.JSON("{").Matches("{") {
		t.Error("a malformed check passes")
	}
}
