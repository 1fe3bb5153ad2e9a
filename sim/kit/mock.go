package kit

import (
	"reflect"
	"slices"

	"go.uber.org/mock/gomock"
)

// Mock makes a mock with a constructor that mockgen wrote, and gives it a name
// for exchanges. A method that a Step calls belongs to the exchange from then on.
// For the others, use the mock's EXPECT.
func Mock[M any](t *Runner, name string, create func(*gomock.Controller) M) M {
	if t.mocks[name] != nil {
		t.Fatalf("there are two mocks named %q", name)
	}
	mock := create(t.controller)
	t.mocks[name] = mock
	return mock
}

// A route is a method of a mock whose calls go to the script.
type route struct{ mock, method string }

// A mockCall is a call whose callbacks a mock holds.
type mockCall struct {
	route
	caller    life
	callbacks []reflect.Value
	answered  bool
}

func (t *Runner) route(r route, site string) {
	if slices.Contains(t.script.routed, r) {
		return
	}
	t.script.routed = append(t.script.routed, r)
	mock := t.mocks[r.mock]
	method := reflect.ValueOf(mock).MethodByName(r.method)
	if !method.IsValid() {
		t.failAt(invariantExchange, site, "%T has no method %s", mock, r.method)
	}
	signature := method.Type()
	handler := reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		return t.called(r, signature, spread(signature, args))
	})
	anything := slices.Repeat([]any{gomock.Any()}, signature.NumIn())
	t.controller.RecordCallWithMethodType(mock, r.method, signature, anything...).AnyTimes().DoAndReturn(handler.Interface())
}

// called is the body of every routed method.
func (t *Runner) called(r route, signature reflect.Type, args []reflect.Value) []reflect.Value {
	x, call := &t.script, &mockCall{route: r, caller: t.currentLife()}
	got := Step{kind: kindCall, from: call.caller.process.Name(), to: r.mock, name: r.method}
	for i, arg := range args {
		if arg.Kind() == reflect.Func && (!signature.IsVariadic() || i < signature.NumIn()-1) {
			call.callbacks = append(call.callbacks, arg)
		} else if !isContext(arg.Type()) {
			got.values = append(got.values, arg.Interface())
		}
	}
	if x.excused {
		t.oblige(call)
		return zeroResults(signature)
	}
	x.calls = append(x.calls, call)
	t.observe(got)
	if x.next == len(x.steps) || x.steps[x.next].kind != kindReturn || x.steps[x.next].from != r.mock {
		return zeroResults(signature)
	}
	s := x.steps[x.next]
	if s.after > 0 {
		t.failAt(invariantExchange, s.site, "a mock returns at once; only a Callback can come later")
	}
	results := t.fitAll(s, slices.Collect(signature.Outs()), false)
	t.pass(s)
	return results
}

// answer has a mock call back.
func (t *Runner) answer(s Step) {
	var call *mockCall
	for _, c := range t.script.calls {
		if c.route == (route{s.from, s.name}) && c.caller.process.Name() == s.to {
			if call = c; !c.answered {
				break
			}
		}
	}
	if call == nil || s.callback >= len(call.callbacks) || call.callbacks[s.callback].IsNil() {
		t.failAt(invariantExchange, s.site, "%s has given %s.%s no such callback", s.to, s.from, s.name)
	}
	call.answered = true
	callback := call.callbacks[s.callback]
	args := t.fitAll(s, slices.Collect(callback.Type().Ins()), callback.Type().IsVariadic())
	t.deliver(call.caller, s.site, s.after, func() {
		t.pass(s)
		callback.Call(args)
	})
}

// excuseMocks lets components call their mocks as they close, which is no part
// of an exchange. A test without one keeps gomock's strictness.
func (t *Runner) excuseMocks() {
	if t.script.excused = true; len(t.script.steps) == 0 {
		return
	}
	for name, mock := range t.mocks {
		for method := range reflect.TypeOf(mock).Methods() {
			if method.Name != "EXPECT" {
				t.route(route{name, method.Name}, "")
			}
		}
	}
}

// oblige answers a call with zero values.
func (t *Runner) oblige(call *mockCall) {
	if len(call.callbacks) == 0 || call.callbacks[0].IsNil() {
		return
	}
	callback := call.callbacks[0]
	var args []reflect.Value
	for in := range callback.Type().Ins() {
		args = append(args, zero(in))
	}
	if callback.Type().IsVariadic() {
		args = args[:len(args)-1]
	}
	t.deliver(call.caller, call.mock, 0, func() { callback.Call(args) })
}
