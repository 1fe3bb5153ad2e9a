package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/internal/words"
)

// A Vocabulary knows the names that a system's plans may use. Each method
// returns its own spelling of a name, or says what is wrong with it.
type Vocabulary interface {
	System(name string) (string, error)
	Workload(name string) (string, error)
	Knob(name string, value int) (string, error)
	Probe(name string) (string, error)
	Buggify(name string) (string, error)
}

// Parse reads a plan. Its errors name the line.
func Parse(text []byte, names Vocabulary) (*Plan, error) {
	p := parser{names: names, seen: map[string]bool{}, plan: &Plan{Knobs: map[string]int{}, Buggify: map[string]int{}}}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(words.Decode(text)), "\n") {
		p.number = i + 1
		if err := p.line(strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("line %d: %w", p.number, err)
		}
	}
	for _, needed := range []string{"plan", "duration"} {
		if !p.seen[needed] {
			return nil, fmt.Errorf("a line is missing: %s", form(needed))
		}
	}
	if p.latest > p.plan.Duration {
		return nil, fmt.Errorf("line %d: %v is after the plan's duration of %v", p.latestLine, p.latest, p.plan.Duration)
	}
	p.plan.Sort()
	return p.plan, nil
}

type parser struct {
	names Vocabulary
	plan  *Plan
	seen  map[string]bool

	number     int // of the line
	latest     time.Duration
	latestLine int
}

func (p *parser) noteTime(at time.Duration) {
	if at > p.latest {
		p.latest, p.latestLine = at, p.number
	}
}

var forms = [...]string{
	"plan VERSION SYSTEM", "seed NUMBER", "duration TIME", "workload NAME", "set KNOB NUMBER",
	"buggify SITE PERCENT", "op TIME CLIENT NAME [NUMBER...] [text=TEXT]", "fault TIME KIND TARGET [NAME=VALUE...]",
}

func form(keyword string) string {
	if i := slices.IndexFunc(forms[:], func(f string) bool { return strings.HasPrefix(f, keyword+" ") }); i >= 0 {
		return forms[i]
	}
	return ""
}

func (p *parser) line(line string) error {
	fields, err := words.Split(line)
	if err != nil || len(fields) == 0 {
		return err
	}
	keyword, args := strings.ToLower(fields[0]), fields[1:]
	required, optional, _ := strings.Cut(form(keyword), " [")
	switch count := strings.Count(required, " "); {
	case !p.seen["plan"] && keyword != "plan":
		return fmt.Errorf("a plan begins with: %s", form("plan"))
	case required == "":
		return fmt.Errorf("unknown keyword %q; a line is one of: %s", fields[0], strings.Join(forms[:], "; "))
	case len(args) < count || len(args) > count && optional == "":
		return fmt.Errorf("expected: %s", form(keyword))
	}
	switch keyword {
	case "op":
		return p.op(args)
	case "fault":
		return p.fault(strings.TrimLeftFunc(line, func(r rune) bool { return !unicode.IsSpace(r) }))
	case "set", "buggify":
		err = p.named(keyword, args)
		keyword += " " + strings.ToLower(args[0])
	default:
		err = p.setting(keyword, args)
	}
	if p.seen[keyword] {
		return fmt.Errorf("%q is given twice", keyword)
	}
	p.seen[keyword] = true
	return err
}

func (p *parser) setting(keyword string, args []string) (err error) {
	switch keyword {
	case "plan":
		if args[0] != strconv.Itoa(Version) {
			return fmt.Errorf("the plan has version %s, and this program reads version %d", args[0], Version)
		}
		p.plan.System, err = p.names.System(args[1])
	case "seed":
		p.plan.Seed, err = parseSeed(args[0])
	case "duration":
		p.plan.Duration, err = words.Time(args[0])
	case "workload":
		p.plan.Workload, err = p.names.Workload(args[0])
	}
	return err
}

func (p *parser) named(keyword string, args []string) error {
	if keyword == "buggify" {
		percent, err := words.Int(strings.TrimSuffix(args[1], "%"), 0, 100)
		name, nameErr := p.names.Buggify(args[0])
		p.plan.Buggify[name] = percent
		return errors.Join(nameErr, err)
	}
	value, err := words.AnyInt(args[1])
	if err != nil {
		return err
	}
	name, err := p.names.Knob(args[0], value)
	p.plan.Knobs[name] = value
	return err
}

func parseSeed(word string) (uint64, error) {
	seed, err := strconv.ParseUint(word, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the seed %q is not a whole number below 2^64", word)
	}
	return seed, nil
}

func (p *parser) op(args []string) (err error) {
	op := Op{Client: args[1], Name: args[2]}
	if op.At, err = words.Time(args[0]); err != nil {
		return err
	}
	for _, word := range args[3:] {
		if name, text, found := strings.Cut(word, "="); found && strings.EqualFold(name, "text") {
			op.Text = text
			continue
		}
		arg, err := words.AnyInt(word)
		if err != nil {
			return err
		}
		op.Args = append(op.Args, arg)
	}
	p.noteTime(op.At)
	p.plan.Ops = append(p.plan.Ops, op)
	return nil
}

func (p *parser) fault(line string) error {
	f, err := fault.Parse(line)
	for _, probe := range []*string{&f.Probe, &f.After} {
		if err == nil && *probe != "" {
			*probe, err = p.names.Probe(*probe)
		}
	}
	p.noteTime(f.At)
	p.plan.Faults = append(p.plan.Faults, f)
	return err
}
