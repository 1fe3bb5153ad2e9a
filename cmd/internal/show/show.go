// Package show prints other people's bytes for the commands. It imports only
// core/record.
package show

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sequencer/sequencer/core/record"
)

// Text keeps bytes to one line that cannot drive a terminal. Whatever is not
// plain text becomes a quoted Go string.
func Text[T ~string | ~[]byte](raw T) string {
	s := string(raw)
	if !utf8.ValidString(s) || strings.HasPrefix(s, `"`) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// Record prints a line with the seq, time, kind, client, input and outputs, and
// tabs between.
func Record(out *bufio.Writer, r *record.Record) error {
	fmt.Fprintf(out, "%d\t%s\t%s\t%s\t%s", r.Seq, r.Time.UTC().Format("2006-01-02T15:04:05.000000Z"), r.Kind, Text(r.Client), Text(r.Input))
	for _, o := range r.Outputs {
		fmt.Fprintf(out, "\t%s", Text(o.Data))
	}
	return out.WriteByte('\n')
}
