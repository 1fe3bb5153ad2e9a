// Package puml reads PlantUML sequence diagrams. It keeps the messages, passes
// over what only changes the picture, and refuses by name what would change the
// meaning. Of this module it imports only sim/internal/words.
package puml

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/internal/words"
)

// A Diagram is what stands between @startuml and @enduml.
type Diagram struct {
	Line     int
	Title    string
	Messages []Message
	// Rest is the delay after the last message.
	Rest time.Duration
}

// A Party is a participant. Its label is its ID unless it was given one.
type Party struct{ ID, Label string }

// A Message is one arrow.
type Message struct {
	Line         int
	From, To     Party
	Dashed       bool
	Text         string        // without markup
	Delay        time.Duration // before it
	Precondition bool
}

// An Error is a line that cannot be read, or is not supported.
type Error struct {
	Line   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

type line struct {
	number int
	text   string
	dir    string // of an included file
}

// Parse reads the diagrams of a file. One without @startuml is a single diagram.
// Read returns an included file, by its path from this one. The error is an *Error.
func Parse(file []byte, read func(path string) ([]byte, error)) (diagrams []Diagram, err error) {
	lines, err := split(words.Decode(file))
	if err != nil {
		return nil, err
	}
	start, marked := -1, false
	for i, l := range lines {
		switch marker := strings.ToLower(startOrEnd.FindString(l.text)); {
		case marker == "":
		case marker == "@startuml" && start < 0:
			start, marked = i, true
		case marker == "@enduml" && start >= 0:
			d, err := parse(lines[start].number, lines[start+1:i], read)
			if err != nil {
				return nil, err
			}
			diagrams, start = append(diagrams, d), -1
		default:
			return nil, &Error{l.number, marker + " is out of place: a sequence diagram goes from @startuml to @enduml"}
		}
	}
	if start >= 0 {
		return nil, &Error{lines[start].number, "@startuml has no @enduml"}
	}
	if !marked {
		d, err := parse(1, lines, read)
		return []Diagram{d}, err
	}
	return diagrams, nil
}

var (
	startOrEnd      = regexp.MustCompile(`(?i)^@(start|end)[a-z]+`)
	hardSpace       = regexp.MustCompile(`"[^"]*"|\x{a0}`) // or a string, which keeps its own
	trailingComment = regexp.MustCompile(`/'[^"]*'/$`)
)

// split returns the lines that are neither blank nor comments, with continued ones joined.
func split(text string) (lines []line, err error) {
	comment, continued := 0, false // comment is the line on which an open one began
	for i, text := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if text = strings.TrimSpace(text); comment == 0 && strings.HasPrefix(text, "/'") {
			comment, text = i+1, text[2:]
		}
		if comment > 0 {
			var closed bool
			if _, text, closed = strings.Cut(text, "'/"); closed {
				comment = 0
			}
		}
		if text = strings.TrimSpace(trailingComment.ReplaceAllString(text, "")); text == "" || text[0] == '\'' {
			continue
		}
		text = hardSpace.ReplaceAllStringFunc(text, func(found string) string { return cmp.Or(strings.TrimSpace(found), " ") })
		text, goesOn := strings.CutSuffix(text, `\`)
		if continued {
			lines[len(lines)-1].text += text
		} else {
			lines = append(lines, line{number: i + 1, text: text})
		}
		continued = goesOn
	}
	if comment > 0 {
		return nil, &Error{comment, "the comment has no closing '/"}
	}
	return lines, nil
}

type parser struct {
	Diagram
	lines    []line // those still to read
	current  line
	read     func(path string) ([]byte, error)
	includes int
	macros   map[string]string
	labels   map[string]string
	groups   []group
	// active has the messages whose receivers are activated, for "return".
	active       []Message
	autoactivate bool
}

type group struct {
	line         int
	precondition bool
}

func parse(first int, lines []line, read func(string) ([]byte, error)) (Diagram, error) {
	p := &parser{Diagram: Diagram{Line: first}, lines: lines, read: read, macros: map[string]string{}, labels: map[string]string{}}
	for len(p.lines) > 0 {
		l := p.lines[0]
		p.lines, p.current = p.lines[1:], l
		if err := p.statement(p.expand(l.text)); err != nil {
			return Diagram{}, &Error{l.number, err.Error()}
		}
	}
	if len(p.groups) > 0 {
		return Diagram{}, &Error{p.groups[len(p.groups)-1].line, "the block has no end"}
	}
	for i := range p.Messages {
		m := &p.Messages[i]
		m.From.Label, m.To.Label = p.labels[m.From.ID], p.labels[m.To.ID]
	}
	return p.Diagram, nil
}

// block takes the lines up to one that matches end.
func (p *parser) block(what string, end *regexp.Regexp) (text []string, err error) {
	for i, l := range p.lines {
		if end.MatchString(l.text) {
			p.lines = p.lines[i+1:]
			return text, nil
		}
		text = append(text, l.text)
	}
	return nil, errors.New("the " + what + " has no end")
}
