package contract

import (
	"errors"
	"fmt"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/sequencer/sequencer/sim/internal/puml"
)

// A binding is a diagram whose names have been looked up, as the code of its test.
type binding struct {
	pkg       *goPackage
	file      string
	diagram   puml.Diagram
	component *component
	imports   *imports
	settings  []string // statements
	steps     []string // expressions
	problems  []Problem

	calls     []*call
	drifted   map[string]bool // the parties whose later answers make no sense
	triggered bool
}

// An arrow is a message between the component and a peer.
type arrow struct {
	puml.Message
	label
	from, to string
	inbound  bool
	peer     string
	mock     *input // nil if the peer is an actor
}

// A label is a message's text. It has a head if it reads "Head" or "Head(args)".
type label struct {
	head, args string
	parens     bool
}

var (
	callLabel     = regexp.MustCompile(`^([\pL_][\pL\pN_]*)\s*(\((.*)\))?;?$`)
	propertyLabel = regexp.MustCompile(`^([\pL_][\pL\pN_]*)\s*:?=\s*([^=].*)$`)
)

func bind(pkg *goPackage, file string, d puml.Diagram) *binding {
	b := &binding{pkg: pkg, file: file, diagram: d, imports: newImports(), drifted: map[string]bool{}}
	trigger := slices.IndexFunc(d.Messages, func(m puml.Message) bool { return !m.Precondition })
	if trigger < 0 {
		b.report(d.Line, errors.New("the diagram has no trigger: a call, a notification or a property change that reaches the component"))
		return b
	}
	subject := d.Messages[trigger].To
	var err error
	if b.component, err = pkg.component(subject); err != nil {
		b.report(d.Messages[trigger].Line, err)
		return b
	}
	for _, m := range d.Messages {
		a, err := b.arrowOf(m, subject)
		if err == nil {
			err = b.add(a)
			b.drifted[a.peer] = b.drifted[a.peer] || err != nil
		}
		b.report(m.Line, err)
		b.triggered = !m.Precondition
	}
	return b
}

func (b *binding) report(line int, err error) {
	if err != nil {
		b.problems = append(b.problems, Problem{b.file, line, err.Error(), errors.As(err, new(drift))})
	}
}

func (b *binding) arrowOf(m puml.Message, subject puml.Party) (arrow, error) {
	c := b.component
	isSubject := func(p puml.Party) bool { return folded(p.ID) == folded(subject.ID) }
	a, peer := arrow{Message: m, inbound: isSubject(m.To)}, m.To
	switch {
	case a.inbound && isSubject(m.From):
		return a, errors.New("a message to self is not supported: a test cannot see it, so write it as a note")
	case a.inbound:
		peer = m.From
	case !isSubject(m.From):
		return a, fmt.Errorf("a message from %s to %s is not supported: every message has %s, which gets the trigger, at one end", m.From.Label, m.To.Label, c.name)
	}
	if a.peer, a.mock = peer.ID, c.dependency(peer); a.mock != nil {
		a.peer = a.mock.name
	}
	if a.from, a.to = c.name, a.peer; a.inbound {
		a.from, a.to = a.to, a.from
	}
	if parts := callLabel.FindStringSubmatch(m.Text); parts != nil {
		a.label = label{parts[1], parts[3], parts[2] != ""}
	}
	return a, nil
}

// receiver is the type whose method an arrow would call, or nil for an actor.
func (b *binding) receiver(a arrow) types.Type {
	switch {
	case a.inbound:
		return b.component.value
	case a.mock != nil:
		return a.mock.typ
	}
	return nil
}

// add decides what an arrow is. People draw answers with solid arrows and calls
// with dashed ones, so the label counts for more than the line.
func (b *binding) add(a arrow) error {
	receiver, asked := b.receiver(a), b.callsTo(a)
	if receiver == nil && len(asked) == 0 {
		if b.drifted[a.peer] {
			return nil
		}
		return driftf("%s has called nothing, and is no dependency of %s%s", a.To.Label, a.from, nearest(a.To.Label, namesOf(b.component.mocks)))
	}
	if receiver == nil {
		return b.answer(a, asked)
	}
	if parts := propertyLabel.FindStringSubmatch(a.Text); parts != nil {
		return b.property(a, parts[1], parts[2])
	}
	methods := methodsOf(receiver)
	method := match(a.head, namesOf(methods))
	named, _ := namedCall(a.head, asked)
	switch {
	case method >= 0 && (named == nil || !a.Dashed):
		return b.call(a, methods[method])
	case named != nil || (a.Dashed || !a.parens) && len(asked) > 0:
		return b.answer(a, asked)
	case a.Dashed && b.drifted[a.peer]:
		return nil
	case a.head == "":
		return driftf("%q answers no call, and is no call of a method of %s%s", a.Text, a.to, nearest(a.Text, namesOf(methods)))
	}
	return driftf("%s has no method %s%s", a.to, a.head, nearest(a.head, namesOf(methods)))
}

// checkTrigger refuses a second thing that comes unasked.
func (b *binding) checkTrigger(a arrow) error {
	if a.inbound && b.triggered && !slices.ContainsFunc(b.callsTo(a), func(c *call) bool { return !c.precondition }) {
		return errors.New("a second trigger is not supported: move what comes before it into a precondition block")
	}
	return nil
}

func (b *binding) call(a arrow, method *types.Func) error {
	if err := b.checkTrigger(a); err != nil {
		return err
	}
	c := &call{from: a.from, to: a.to, method: method, step: len(b.steps), precondition: a.Precondition}
	b.calls = append(b.calls, c)
	if !a.parens {
		a.args = "..."
	}
	s := slotsOf(method.Name(), method.Signature())
	s.omitted = func(v *types.Var) bool { return isCallback(v) || v.Type().String() == "context.Context" }
	return b.step(a, "Call", method.Name(), a.args, s, 0)
}

// property binds "Name = value".
func (b *binding) property(a arrow, name, value string) error {
	c, receiver := b.component, b.receiver(a)
	if i := match(name, namesOf(c.settings)); i >= 0 && a.inbound && a.Precondition {
		code, err := b.assignable(value, c.settings[i].typ)
		b.settings = append(b.settings, c.settings[i].path+" = "+code)
		return err
	}
	for _, asked := range b.callsTo(a) {
		if len(asked.callbacks()) > 0 && match(asked.method.Name(), []string{"Watch" + name, "On" + name + "Changed", "Subscribe" + name}) >= 0 {
			return b.callBack(a, asked, 0, value)
		}
	}
	methods := methodsOf(receiver)
	for _, setter := range []string{"Set" + name, "On" + name + "Changed", name + "Changed"} {
		if i := match(setter, namesOf(methods)); i >= 0 {
			a.label = label{args: value, parens: true}
			return b.call(a, methods[i])
		}
	}
	fields := exportedFields(receiver)
	if i := match(name, namesOf(fields)); i >= 0 {
		if err := b.checkTrigger(a); err != nil {
			return err
		}
		return b.step(a, "Assign", fields[i].Name(), value, slots{what: name, vars: fields[i : i+1]}, 0)
	}
	known := slices.Concat(namesOf(fields), namesOf(methods))
	if a.Precondition {
		known = append(known, namesOf(c.settings)...)
	}
	return driftf("%s has no property %s, as a field or a method Set%s%s", a.to, name, exported(name), nearest(name, known))
}

// step adds the kit.Step of an arrow.
func (b *binding) step(a arrow, kind, name, text string, s slots, callback int) error {
	values, err := b.values(text, s, a.inbound)
	code := fmt.Sprintf("%s.%s(%q, %q", b.imports.kit(), kind, a.from, a.to)
	if name != "" {
		code += ", " + strconv.Quote(name)
	}
	for _, value := range values {
		code += ", " + value
	}
	code += ")"
	if callback > 0 {
		code += fmt.Sprintf(".Via(%d)", callback)
	}
	if a.Delay > 0 {
		code += ".After(" + b.duration(a.Delay) + ")"
	}
	b.steps = append(b.steps, fmt.Sprintf("%s.At(%q)", code, fmt.Sprintf("%s:%d", filepath.Base(b.file), a.Line)))
	return err
}

func (b *binding) duration(d time.Duration) string {
	unit, name := time.Nanosecond, "Nanosecond"
	if d%time.Second == 0 {
		unit, name = time.Second, "Second"
	} else if d%time.Millisecond == 0 {
		unit, name = time.Millisecond, "Millisecond"
	}
	return fmt.Sprintf("%d * %s.%s", int64(d/unit), b.imports.use("time", "time"), name)
}
