package log_test

import (
	"bytes"
	"testing"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/examples/log"
)

func TestEntriesPassUnchangedAndAreCounted(t *testing.T) {
	app := log.App()
	r := machine.NewRunner(app.New())
	for _, body := range []string{"hello\n", "", "\xef\xbb\xbf\x00"} {
		input, err := app.Input.DecodeInput([]byte(body))
		rec := record.Record{Kind: record.KindInput, Input: input}
		if err != nil || r.Apply(&rec) != nil {
			t.Fatalf("%q was refused", body)
		}
		var sent []string
		app.Output.Route(&rec, func(m machine.Message) { sent = append(sent, m.Topic+" "+string(m.Body)) })
		if len(sent) != 1 || sent[0] != log.Topic+" "+body {
			t.Errorf("%q was published as %q", body, sent)
		}
	}
	var image bytes.Buffer
	restored := machine.NewRunner(app.New())
	if err := r.Snapshot()(&image); err != nil {
		t.Fatal(err)
	}
	if err := restored.Restore(&image); err != nil {
		t.Fatal(err)
	}
	if got, _ := restored.Query("", nil); string(got) != `{"seq":3,"entries":3,"bytes":10}` {
		t.Errorf("got %s", got)
	}
}
