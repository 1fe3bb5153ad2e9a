package record

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestJSONLineKeepsEveryByte(t *testing.T) {
	raw := (&Record{Seq: 7, Time: 1e9, Kind: KindInput, Client: "alice", Input: []byte("<\n>"),
		Outputs: []Output{{Reply: true}, {Data: []byte{0xff}}}}).Append(nil)
	var line strings.Builder
	if err := NewJSONWriter(&line).Write(raw); err != nil {
		t.Fatal(err)
	}
	want := `{"seq":7,"time":"1970-01-01T00:00:01Z","kind":"input","client":"alice","input":"<\n>",` +
		`"outputs":[{"reply":true,"data":""},{"reply":false,"data_base64":"/w=="}],` +
		`"raw":"` + base64.StdEncoding.EncodeToString(raw) + "\"}\n"
	if line.String() != want {
		t.Errorf("got  %swant %s", line.String(), want)
	}
}
