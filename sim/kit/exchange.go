package kit

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim"
)

// A script is the exchange that a test expects, and how far it has got.
type script struct {
	steps   []Step
	next    int
	since   time.Duration // when the last step happened
	stray   *Step         // what came in place of the next
	active  bool          // from Expect to the end of Verify
	excused bool          // the test is over, and components are being torn down
	routed  []route
	calls   []*mockCall
}

// slack is how early an expected step may be, since turns can end late.
const slack = time.Millisecond

// Expect adds steps to the exchange, which must happen in this order and with no
// other between them. It returns at once, so it can come before a Start whose
// component calls its mocks. Mocks must have been made.
func (t *Runner) Expect(steps ...Step) {
	x := &t.script
	waiting := x.next < len(x.steps)
	x.steps, x.active = append(x.steps, steps...), true
	for _, s := range steps {
		if s.kind == kindCall && t.mocks[s.to] != nil {
			t.route(route{s.to, s.name}, s.site)
		}
	}
	if !waiting {
		t.arm()
	}
}

// Verify plays the exchange to its end. Then it runs the loop until that is idle,
// or for Settle, and fails on any further message. The end of a test calls it too.
func (t *Runner) Verify() {
	x := &t.script
	for x.next < len(x.steps) {
		i, s := x.next, x.steps[x.next]
		if t.isInbound(s) {
			t.Pass(x.since + s.after - t.World.Now())
			t.send(i)
		} else if limit := s.after + t.Timeout; !t.until(limit, func() bool { return x.next > i }) {
			t.stall(s.site, s.String(), limit)
		}
	}
	t.idle(t.Settle)
	x.active = false
}

// Watch makes the network's messages part of the exchange, and of traces, under
// the description that describe gives. Those with an empty one are left out.
func (t *Runner) Watch(describe func(sim.Message) string) {
	t.World.DescribeMessages(describe)
	t.World.OnSend(func(m sim.Message) {
		if !t.script.active {
			return
		}
		if text := describe(m); text != "" {
			t.observe(Step{kind: kindMessage, from: m.From.Name(), to: m.To.Name(), values: []any{text}})
		}
	})
}

func (t *Runner) isInbound(s Step) bool {
	return s.kind == kindAssign || s.kind == kindCall && t.mocks[s.to] == nil
}

// arm begins the wait for the next step.
func (t *Runner) arm() {
	x := &t.script
	x.since = t.World.Now()
	if x.next < len(x.steps) {
		if s := x.steps[x.next]; s.kind == kindCallback && t.mocks[s.from] != nil {
			t.answer(s)
		}
	}
}

// pass notes that the next step has happened.
func (t *Runner) pass(s Step) {
	t.trace(s)
	t.script.next++
	t.arm()
}

func (t *Runner) trace(s Step) {
	if !t.World.Tracing() || s.kind == kindMessage {
		return
	}
	e := sim.Event{Kind: sim.KindRequest, Peer: s.from, Process: s.to, Text: s.label()}
	if s.isAnswer() {
		e.Kind = sim.KindResponse
	}
	t.World.Annotate(nil, e)
}

// observe holds what a component did against the next step.
func (t *Runner) observe(got Step) {
	x := &t.script
	if x.excused {
		return
	}
	site, fault := "", "a message came after the last step"
	if len(x.steps) > 0 {
		site = x.steps[min(x.next, len(x.steps)-1)].site
	}
	if x.next < len(x.steps) {
		want := x.steps[x.next]
		if fault = want.differs(got); fault == "" && t.World.Now()+slack < x.since+want.after {
			fault = fmt.Sprintf("the message came after %v, want %v", t.World.Now()-x.since, want.after)
		}
	}
	if fault != "" {
		t.trace(got)
		x.stray, x.active = &got, true
		t.failAt(invariantExchange, site, "%s", fault)
	}
	t.pass(got)
}

// send makes an inbound step happen on its component's loop.
func (t *Runner) send(index int) {
	s := t.script.steps[index]
	component := t.components[s.to]
	if component == nil {
		t.failAt(invariantExchange, s.site, "no component or mock is named %q", s.to)
	}
	component.invoke(func(value any) {
		if s.kind == kindAssign {
			t.assign(s, reflect.Indirect(reflect.ValueOf(value)))
			return
		}
		method := reflect.ValueOf(value).MethodByName(s.name)
		if !method.IsValid() {
			t.failAt(invariantExchange, s.site, "%T has no method %s", value, s.name)
		}
		args := t.arguments(s, method.Type())
		t.pass(s)
		results := method.Call(args)
		if t.script.hasReturn(index) {
			t.observe(Step{kind: kindReturn, from: s.to, to: s.from, values: interfaces(results)})
		}
	})
}

func (t *Runner) assign(s Step, object reflect.Value) {
	if object.Kind() != reflect.Struct || !object.FieldByName(s.name).CanSet() {
		t.failAt(invariantExchange, s.site, "%s has no field %s that can be set", s.to, s.name)
	}
	field := object.FieldByName(s.name)
	field.Set(t.fitAll(s, []reflect.Type{field.Type()}, false)[0])
	t.pass(s)
}

// hasReturn reports whether the return of an inbound call is among the steps.
func (x *script) hasReturn(index int) bool {
	call := x.steps[index]
	for _, s := range x.steps[index+1:] {
		if s.kind == kindCall && s.from == call.from && s.to == call.to {
			break
		}
		if s.kind == kindReturn && s.from == call.to && s.to == call.from {
			return true
		}
	}
	return false
}

// arguments returns those of an inbound call, with callbacks that report to the script.
func (t *Runner) arguments(s Step, method reflect.Type) (args []reflect.Value) {
	var given []reflect.Type
	for in := range method.Ins() {
		if in.Kind() != reflect.Func && !isContext(in) {
			given = append(given, in)
		}
	}
	values, callbacks := t.fitAll(s, given, method.IsVariadic()), 0
	for in := range method.Ins() {
		switch {
		case isContext(in):
			args = append(args, reflect.ValueOf(t.Context()))
		case in.Kind() == reflect.Func:
			answer := Step{kind: kindCallback, from: s.to, to: s.from, name: s.name, callback: callbacks}
			callbacks++
			args = append(args, reflect.MakeFunc(in, func(got []reflect.Value) []reflect.Value {
				answer.values = interfaces(spread(in, got))
				t.observe(answer)
				return zeroResults(in)
			}))
		case len(values) > 0:
			args, values = append(args, values[0]), values[1:]
		}
	}
	return append(args, values...)
}

// fitAll gives a step's values their types.
func (t *Runner) fitAll(s Step, types []reflect.Type, variadic bool) (values []reflect.Value) {
	if last := len(types) - 1; variadic {
		element := types[last].Elem()
		for types = types[:last]; len(types) < len(s.values); {
			types = append(types, element)
		}
	}
	if len(types) != len(s.values) {
		t.failAt(invariantExchange, s.site, "the step has %d values, and needs %d: %v", len(s.values), len(types), types)
	}
	for i, value := range s.values {
		fitted, err := fit(value, types[i])
		if err != nil {
			t.failAt(invariantExchange, s.site, "value %d: %v", i+1, err)
		}
		values = append(values, fitted)
	}
	return values
}

// spread lists the variadic arguments of a function one by one.
func spread(function reflect.Type, args []reflect.Value) []reflect.Value {
	if !function.IsVariadic() {
		return args
	}
	last := len(args) - 1
	all := args[:last:last]
	for i := range args[last].Len() {
		all = append(all, args[last].Index(i))
	}
	return all
}

func interfaces(values []reflect.Value) (all []any) {
	for _, v := range values {
		all = append(all, v.Interface())
	}
	return all
}

// listing shows the steps around the next one, for a failure's message.
func (x *script) listing() string {
	const before, after = 12, 4
	if !x.active {
		return ""
	}
	lines := []string{"\nthe exchange:"}
	for i := max(0, x.next-before); i <= min(len(x.steps), x.next+after); i++ {
		if i == x.next && x.stray != nil {
			lines = append(lines, "  got   "+x.stray.String())
		}
		switch {
		case i < x.next:
			lines = append(lines, "  ok    "+x.steps[i].String())
		case i == len(x.steps):
		case i == x.next:
			lines = append(lines, "  want  "+x.steps[i].String())
		default:
			lines = append(lines, "  then  "+x.steps[i].String())
		}
	}
	return strings.Join(lines, "\n")
}
