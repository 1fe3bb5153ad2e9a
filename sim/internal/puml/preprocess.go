package puml

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/sim/internal/words"
)

// maxIncludes ends a file that includes itself.
const maxIncludes = 100

// include puts the lines of a file in place of the directive, under its number.
func (p *parser) include(name string) error {
	name = strings.Trim(name, `"`)
	if strings.ContainsAny(name, "<!:") || path.IsAbs(name) {
		return unsupported("!include "+name, "only a whole file can be included, by a relative path")
	}
	if p.includes++; p.includes > maxIncludes {
		return errors.New("there are too many includes; does a file include itself?")
	}
	name = path.Join(p.current.dir, strings.ReplaceAll(name, `\`, "/"))
	file, err := p.read(name)
	if err != nil {
		return err
	}
	lines, err := split(words.Decode(file))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	lines = slices.DeleteFunc(lines, func(l line) bool { return startOrEnd.MatchString(l.text) })
	for i := range lines {
		lines[i].number, lines[i].dir = p.current.number, path.Dir(name)
	}
	p.lines = append(lines, p.lines...)
	return nil
}

var (
	colour = regexp.MustCompile(`^(\w+)\s+(#?\w+)$`)
	token  = regexp.MustCompile(`\w+`)
)

// define takes the one kind of macro that diagrams commonly have: a name for a colour or another word.
func (p *parser) define(text string) error {
	parts := colour.FindStringSubmatch(text)
	if parts == nil {
		return unsupported("!define of more than one word", "a macro could add or change messages")
	}
	p.macros[parts[1]] = parts[2]
	return nil
}

func (p *parser) expand(text string) string {
	if len(p.macros) == 0 || text == "" || text[0] == '!' {
		return text
	}
	return token.ReplaceAllStringFunc(text, func(word string) string {
		if value, defined := p.macros[word]; defined {
			return value
		}
		return word
	})
}
