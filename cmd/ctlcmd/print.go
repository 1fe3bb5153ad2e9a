package ctlcmd

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/internal/show"
)

// A printer writes results, as text or as JSON. Flush reports any failure.
type printer struct {
	*bufio.Writer
	stdin  io.Reader
	stderr io.Writer
	json   *json.Encoder // nil for text
}

func newPrinter(cmd *cobra.Command, asJSON bool) *printer {
	p := &printer{Writer: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), stdin: cmd.InOrStdin(), stderr: cmd.ErrOrStderr()}
	if asJSON {
		p.json = json.NewEncoder(p.Writer)
		p.json.SetEscapeHTML(false)
	}
	return p
}

// result prints value as JSON, or else a line of text.
func (p *printer) result(value any, format string, args ...any) error {
	if p.json != nil {
		return p.json.Encode(value)
	}
	_, err := fmt.Fprintf(p, format+"\n", args...)
	return err
}

// table prints value as JSON, or else aligned rows with tabs between their cells.
func (p *printer) table(value any, rows []string) error {
	if p.json != nil {
		return p.json.Encode(value)
	}
	w := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, row)
	}
	return w.Flush()
}

// bodyJSON is a reply or an answer within a JSON result: itself if it is JSON, and
// otherwise in base64.
type bodyJSON struct {
	Seq    uint64          `json:"seq"`
	Body   json.RawMessage `json:"body,omitempty"`
	Base64 []byte          `json:"body_base64,omitempty"`
}

func (p *printer) body(seq uint64, body []byte) error {
	value := bodyJSON{Seq: seq, Base64: body}
	if p.json != nil && json.Valid(body) && utf8.Valid(body) {
		value = bodyJSON{Seq: seq, Body: body}
	}
	return p.result(value, "%s", show.Text(body))
}
