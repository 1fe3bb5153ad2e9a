// Package must shortens tests and their fixtures where an error is no outcome of
// interest. It imports nothing.
package must

// Get returns value, and panics on an error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TB is the part of testing.TB that Succeed needs.
type TB interface {
	Helper()
	Fatal(args ...any)
}

// Succeed ends the test on an error.
func Succeed(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
