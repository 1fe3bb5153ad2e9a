// Package fault describes faults as small values that print and parse, and
// draws schedules of them. Package nemesis carries them out.
//
//	2.5s kill role:leader for=300ms
//	4s partition minority:node others=mixed for=2s
//
// It imports nothing of this module outside sim/internal.
package fault

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/internal/words"
)

// A Fault is one thing that goes wrong.
type Fault struct {
	At     time.Duration
	Kind   Kind
	Target Target
	// For is how long it lasts, or how long a crashed process stays down. Zero
	// is until it is healed.
	For time.Duration
	// After, if set, has the fault wait from At until a process reaches this
	// probe, and then for Lag more.
	After string
	Lag   time.Duration

	// Which of the rest apply depends on the kind.
	By      time.Duration
	Count   int
	Percent int
	Path    string // a pattern for files or their directories
	Probe   string
	Power   bool // the crash is a power loss, not a kill
	Way     Way
	Others  Others
}

// Way is the direction of a fault, seen from its targets. Empty is both, and
// for OneWay it is Out.
type Way string

// The directions.
const (
	In  Way = "in"
	Out Way = "out"
)

// Others says where a partition leaves the processes outside the targets'
// groups, such as clients. Empty is on the far side.
type Others string

// The other places for bystanders.
const (
	Unaffected Others = "unaffected" // they reach both sides
	Mixed      Others = "mixed"      // each reaches one side, or both
)

type param struct {
	name  string
	value string // empty if it is not set
	parse func(string) error
}

func timeParam(name string, d *time.Duration, parse func(string) (time.Duration, error)) param {
	p := param{name: name, parse: func(s string) (err error) { *d, err = parse(s); return err }}
	if *d != 0 {
		p.value = words.FormatTime(*d)
	}
	return p
}

func intParam(name string, n *int, high int) param {
	p := param{name: name, parse: func(s string) (err error) {
		*n, err = words.Int(strings.TrimSuffix(s, "%"), 1, high)
		return err
	}}
	if *n != 0 {
		p.value = strconv.Itoa(*n)
	}
	return p
}

func textParam[T ~string](name string, text *T, choices ...T) param {
	return param{name, string(*text), func(s string) error {
		*text = T(s)
		if len(choices) > 0 {
			if *text = T(strings.ToLower(s)); !slices.Contains(choices, *text) {
				return fmt.Errorf("%q is not one of %v", s, choices)
			}
		}
		return nil
	}}
}

func (f *Fault) params() []param {
	power := param{name: "power", parse: func(s string) (err error) {
		if f.Power, err = strconv.ParseBool(s); err != nil {
			return fmt.Errorf("%q is not true or false", s)
		}
		return nil
	}}
	if f.Power {
		power.value = "true"
	}
	by, percent := words.Time, 100
	if f.Kind.Family() == Clock {
		by, percent = words.Offset, 1000
	}
	return []param{
		textParam("probe", &f.Probe), textParam("path", &f.Path), intParam("count", &f.Count, math.MaxInt32),
		intParam("percent", &f.Percent, percent), timeParam("by", &f.By, by), power,
		textParam("way", &f.Way, In, Out), textParam("others", &f.Others, Unaffected, Mixed),
		textParam("after", &f.After), timeParam("lag", &f.Lag, words.Time), timeParam("for", &f.For, words.Time),
	}
}

// String is the form that Parse reads.
func (f Fault) String() string { return words.FormatTime(f.At) + " " + f.What() }

// What is String without the time.
func (f Fault) What() string {
	line := string(f.Kind) + " " + words.Quote(string(f.Target))
	for _, p := range f.params() {
		if p.value != "" {
			line += " " + p.name + "=" + words.Quote(p.value)
		}
	}
	return line
}

// Parse reads "TIME KIND TARGET [NAME=VALUE]...".
func Parse(line string) (Fault, error) {
	fields, err := words.Split(line)
	if err != nil {
		return Fault{}, err
	}
	if len(fields) < 3 || strings.Contains(fields[2], "=") {
		return Fault{}, errors.New("a fault needs a time, a kind and a target, as in: 2s kill node1 for=1s")
	}
	f := Fault{Kind: Kind(strings.ToLower(fields[1])), Target: Target(fields[2])}
	if f.At, err = words.Time(fields[0]); err != nil {
		return f, err
	}
	if f.Kind.Family() == "" {
		return f, unknownKind(fields[1])
	}
	for _, field := range fields[3:] {
		if err := f.set(field); err != nil {
			return f, err
		}
	}
	return f, f.validate()
}

// Params names the parameters that the kind takes, beside for, after and lag.
func (k Kind) Params() []string { return strings.Fields(strings.ReplaceAll(k.info().params, "!", "")) }

func (f *Fault) set(field string) error {
	name, value, found := strings.Cut(field, "=")
	name = strings.ToLower(name)
	allowed := append(f.Kind.Params(), "for", "after", "lag")
	if !found || !slices.Contains(allowed, name) {
		return fmt.Errorf("%s does not take %q; it takes %s=", f.Kind, field, strings.Join(allowed, "=, "))
	}
	params := f.params()
	p := params[slices.IndexFunc(params, func(p param) bool { return p.name == name })]
	if p.value != "" {
		return fmt.Errorf("%s= is given twice", name)
	}
	if err := p.parse(value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (f *Fault) validate() error {
	needed := strings.Fields(f.Kind.info().params)
	for _, p := range f.params() {
		if p.value == "" && slices.Contains(needed, p.name+"!") {
			return fmt.Errorf("%s needs %s=", f.Kind, p.name)
		}
	}
	if _, err := path.Match(f.Path, ""); err != nil {
		return fmt.Errorf("path %q: %w", f.Path, err)
	}
	if f.After == "" && (f.Lag != 0 || f.Target == Trigger) {
		return errors.New("lag= and the target \"trigger\" need after=")
	}
	return f.Target.validate()
}
