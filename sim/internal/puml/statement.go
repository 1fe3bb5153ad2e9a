package puml

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/internal/words"
)

// pattern compiles an expression in which letter case does not count.
func pattern(expression string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + expression) }

// decorations are the statements of several lines that only change the picture.
var decorations = []struct {
	name       string
	begin, end *regexp.Regexp
}{
	{"note", pattern(`^(/\s*)?[hr]?note\b("[^"]*"|[^:"])*$`), pattern(`^end\s*[hr]?note$`)},
	{"legend", pattern(`^legend(\s+(top|bottom|left|right|center))*$`), pattern(`^end\s*legend$`)},
	{"header or footer", pattern(`^((left|right|center)\s+)?(header|footer)$`), pattern(`^end\s*(header|footer)$`)},
	{"style", pattern(`^<style>$`), pattern(`</style>$`)},
}

var (
	cosmetic = pattern(`^((/\s*)?[hr]?note|legend|((left|right|center)\s+)?(header|footer)|caption|mainframe|skin|scale|hide|show|footbox|` +
		`autonumber|(auto|ignore\s*)?newpage|box|end\s*box|url|!theme|!pragma)\b|^==.*==$|^\|\|\d*\|+$|^<style>.*</style>$`)
	keyword      = pattern(`^(!\$?\w+|\pL+\b|&|\{)\s*(.*)$`)
	declaration  = pattern(`^(` + name + `)\s*(?:<<.*>>|order\s+-?\d+|#\S+|\$\S+|\[\[.*\]\]|\s)*(\[)?$`)
	endOfTitle   = pattern(`^end\s*title$`)
	endOfLabel   = pattern(`^\]$`)
	precondition = pattern(`^pre-?conditions?\b`)
)

func (p *parser) statement(text string) error {
	if parts := arrow.FindStringSubmatch(text); parts != nil {
		return p.arrow(parts)
	}
	if delay, ok := strings.CutPrefix(strings.ReplaceAll(text, "…", "..."), "..."); ok {
		return p.delay(delay)
	}
	for _, d := range decorations {
		if d.begin.MatchString(text) {
			_, err := p.block(d.name, d.end)
			return err
		}
	}
	if cosmetic.MatchString(text) {
		return nil
	}
	if parts := keyword.FindStringSubmatch(text); parts != nil {
		if known, err := p.command(strings.ToLower(parts[1]), parts[2]); known {
			return err
		}
	}
	return fmt.Errorf("cannot read %.80q as part of a sequence diagram", text)
}

func (p *parser) command(word, rest string) (known bool, err error) {
	switch word {
	case "participant", "actor", "boundary", "control", "entity", "database", "collections", "queue":
		parts := declaration.FindStringSubmatch(rest)
		if parts == nil {
			return false, nil
		}
		if p.party(parts[1]); parts[2] != "" {
			_, err = p.block(word, endOfLabel)
		}
	case "title":
		title := []string{strings.TrimPrefix(rest, ":")}
		if rest == "" {
			title, err = p.block(word, endOfTitle)
		}
		p.Title = plain(strings.Join(title, " "))
	case "skinparam", "sprite":
		err = p.skipBraces(word, rest)
	case "precondition", "preconditions", "group":
		err = p.open(word != "group" || precondition.MatchString(rest))
	case "end":
		if len(p.groups) == 0 {
			return true, errors.New("this end closes no block")
		}
		p.groups = p.groups[:len(p.groups)-1]
	case "autoactivate":
		p.autoactivate = !strings.EqualFold(rest, "off")
	case "activate":
		if n := len(p.Messages); n > 0 && p.Messages[n-1].To.ID == idIn(rest) && !p.autoactivate {
			p.active = append(p.active, p.Messages[n-1])
		}
	case "deactivate":
		p.deactivate(idIn(rest))
	case "!include":
		err = p.include(rest)
	case "!define":
		err = p.define(rest)
	case "return":
		return true, p.answer(rest)
	default:
		return refuse(word)
	}
	return true, err
}

func refuse(word string) (known bool, err error) {
	var advice string
	switch word {
	case "alt", "else", "opt", "break":
		advice = "draw each case as a diagram of its own"
	case "loop":
		advice = "write out each round"
	case "par", "critical", "&":
		advice = "a contract has one order"
	case "ref":
		advice = "write out the messages"
	case "create", "destroy":
		advice = "every participant lives for the whole test"
	case "{":
		word, advice = "an anchor", "write a delay as ...5s..."
	default:
		if word[0] != '!' {
			return false, nil
		}
		advice = "the preprocessor could add or change messages"
	}
	return true, unsupported(word, advice)
}

func unsupported(what, advice string) error {
	return fmt.Errorf("%s is not supported: %s", what, advice)
}

func (p *parser) skipBraces(what, first string) error {
	depth := func(text string) int { return strings.Count(text, "{") - strings.Count(text, "}") }
	open := depth(first)
	if open == 0 && len(p.lines) > 0 && p.lines[0].text == "{" {
		open, p.lines = 1, p.lines[1:]
	}
	for ; open > 0; p.lines = p.lines[1:] {
		if len(p.lines) == 0 {
			return errors.New("the " + what + " has no closing brace")
		}
		open += depth(p.lines[0].text)
	}
	return nil
}

func (p *parser) open(isPrecondition bool) error {
	if isPrecondition && slices.ContainsFunc(p.Messages, func(m Message) bool { return !m.Precondition }) {
		return errors.New("the precondition must come before the trigger")
	}
	p.groups = append(p.groups, group{p.current.number, isPrecondition || p.inPrecondition()})
	return nil
}

func (p *parser) inPrecondition() bool {
	return len(p.groups) > 0 && p.groups[len(p.groups)-1].precondition
}

const units = `(ms|millis(?:econds?)?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)`

var (
	amount     = pattern(`(\d+(?:\.\d+)?)\s*` + units + `(\b|\d)`)
	soundsLike = pattern(`\d|\b(milliseconds?|seconds?|minutes?|hours?|days?)\b`)
)

// delay reads the text of "...5 minutes later...". One that names no time is only a gap.
func (p *parser) delay(text string) error {
	var total time.Duration
	rest := text
	for at := amount.FindStringSubmatchIndex(rest); at != nil; at = amount.FindStringSubmatchIndex(rest) {
		unit := strings.ToLower(rest[at[4]:at[5]])
		if strings.HasPrefix(unit, "mil") {
			unit = "ms"
		} else if unit != "ms" {
			unit = unit[:1]
		}
		d, err := words.Time(rest[at[2]:at[3]] + unit)
		if err != nil {
			return err
		}
		total, rest = total+d, rest[:at[0]]+" "+rest[at[5]:]
	}
	if soundsLike.MatchString(rest) {
		return fmt.Errorf("cannot read the delay %.80q; write it as ...1.5s... or ...5 minutes later... instead", strings.Trim(text, ". "))
	}
	p.Rest += total
	return nil
}
