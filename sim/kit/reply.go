package kit

import (
	"fmt"
	"reflect"
	"time"
)

// A Reply holds the answer to one call. Hand the component whichever of Done,
// Set, SetErr and Signal has the type of its callback. A second answer fails the
// test.
type Reply[T any] struct {
	t       *Runner
	made    string
	timeout time.Duration
	arrived bool
	value   T
	err     error
}

// NewReply returns a Reply that waits for the runner's Timeout.
func NewReply[T any](t *Runner) *Reply[T] { return &Reply[T]{t: t, made: t.site(), timeout: t.Timeout} }

// Done is a callback that takes a value and an error.
func (r *Reply[T]) Done(value T, err error) {
	if r.arrived {
		r.t.Fatalf("%v came twice: first (%s), and now (%s)", r, showAll(r.value, r.err), showAll(value, err))
	}
	r.arrived, r.value, r.err = true, value, err
	if r.t.World.Tracing() {
		r.t.Logf("%v is (%s)", r, showAll(value, err))
	}
}

// Set is a callback that takes only a value.
func (r *Reply[T]) Set(value T) { r.Done(value, nil) }

// SetErr is a callback that takes only an error.
func (r *Reply[T]) SetErr(err error) { r.Done(*new(T), err) }

// Signal is a callback that takes nothing.
func (r *Reply[T]) Signal() { r.SetErr(nil) }

func (r *Reply[T]) String() string {
	return fmt.Sprintf("the Reply[%v] of %s", reflect.TypeFor[T](), r.made)
}

// Arrived reports whether the callback has been called.
func (r *Reply[T]) Arrived() bool { return r.arrived }

// Within sets how long the reply is waited for, and returns r.
func (r *Reply[T]) Within(timeout time.Duration) *Reply[T] {
	r.timeout = timeout
	return r
}

// Wait runs the loop until the reply has arrived, and returns it.
func (r *Reply[T]) Wait() (T, error) {
	if !r.arrived && !r.t.until(r.timeout, r.Arrived) {
		r.t.stall(r.t.site(), r.String(), r.timeout)
	}
	return r.value, r.err
}

// Check waits for the reply, and returns its value. It fails the test if there
// is an error, or if the value does not pass every check.
func (r *Reply[T]) Check(checks ...Check) T {
	value, err := r.Wait()
	if err != nil {
		r.t.Fatalf("%v is an error: %v", r, err)
	}
	r.t.Check(value, checks...)
	return value
}

// CheckErr is Check for a reply that must be an error.
func (r *Reply[T]) CheckErr(checks ...Check) {
	value, err := r.Wait()
	if err == nil {
		r.t.Fatalf("%v is %s, want an error", r, show(value))
	}
	r.t.Check(err, checks...)
}
