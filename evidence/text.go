package evidence

import (
	"iter"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a file as it was before an editor or a shell gave it a byte order
// mark, other line ends or trailing spaces. Signatures on a saved checkpoint then
// hold again.
func Text(file []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // what cannot be decoded fails to parse
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded)), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " \t")
	}
	return strings.Join(lines, "\n")
}

// entries yields the number and the words of each line that has any, without
// comments, which start at a word that starts with #.
func entries(file []byte) iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		for i, line := range strings.Split(Text(file), "\n") {
			fields := strings.Fields(line)
			if comment := slices.IndexFunc(fields, func(f string) bool { return f[0] == '#' }); comment >= 0 {
				fields = fields[:comment]
			}
			if len(fields) > 0 && !yield(i+1, fields) {
				return
			}
		}
	}
}
