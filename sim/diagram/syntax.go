package diagram

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A syntax has the format strings of a language.
type syntax struct {
	begin, participant, request, response, note, end string
	// entity spells a character by its number. That is needed for those in
	// special, and for the second character of each pair in markup.
	entity, special string
	markup          []string
}

func syntaxOf(f Format) syntax {
	if f == Mermaid {
		return syntax{
			begin: "sequenceDiagram\ntitle %s", participant: "participant %s as %s",
			request: "%s->>%s: %s", response: "%s-->>%s: %s", note: "Note over %s: %s",
			entity: "#%d;", special: "#;<>&%$`",
		}
	}
	return syntax{
		begin: "@startuml\ntitle %s\nhide footbox", participant: `participant "%[2]s" as %[1]s`,
		request: "%s -> %s : %s", response: "%s --> %s : %s", note: "note over %s : %s", end: "@enduml\n",
		entity: "<U+%04X>", special: `<%\~&$`, markup: []string{"**", "//", `""`, "--", "__", "[[", "{{", "==", "/'"},
	}
}

// escape keeps text from being read as markup, a link or a directive.
func (s syntax) escape(text string) string {
	var out strings.Builder
	var previous rune
	for _, r := range text {
		special := strings.ContainsRune(s.special, r)
		for _, pair := range s.markup {
			special = special || rune(pair[0]) == previous && rune(pair[1]) == r
		}
		switch previous = r; {
		case special:
			fmt.Fprintf(&out, s.entity, r)
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteByte(' ')
		}
	}
	return strings.TrimSpace(out.String())
}

var (
	numbered   = regexp.MustCompile(`^[A-Za-z]+[0-9]+$`)
	notLetters = regexp.MustCompile(`[^A-Za-z]+`)
)

// identifier is a name for a participant that neither language takes for a keyword.
func identifier(name string, number int) string {
	if numbered.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%s_%d", notLetters.ReplaceAllString(name, ""), number)
}
