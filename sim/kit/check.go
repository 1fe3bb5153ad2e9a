package kit

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
)

// A Check is a demand on a value. It is a gomock.Matcher too. The checks on text
// take strings, byte slices, errors and fmt.Stringers.
type Check struct {
	want string
	diff func(got any) string // nil for Any
}

// Diff says how a value falls short, or is empty if it passes.
func (c Check) Diff(got any) string {
	if c.diff == nil {
		return ""
	}
	return c.diff(got)
}

// Matches reports whether a value passes.
func (c Check) Matches(got any) bool { return c.Diff(got) == "" }

func (c Check) String() string {
	if c.diff == nil {
		return "_"
	}
	return c.want
}

// Check fails the test unless got passes every check.
func (t *Runner) Check(got any, checks ...Check) {
	for _, c := range checks {
		if diff := c.Diff(got); diff != "" {
			t.Fatal(diff)
		}
	}
}

// Any passes every value. As a value that the runner is to send, it is the zero one.
func Any() Check { return Check{} }

// Equal compares deeply, unexported fields and protobuf messages included. A
// constant takes the type of the value. An error equals those that it wraps, and
// its own text.
func Equal(want any, options ...cmp.Option) Check {
	options = append(slices.Clip(options), protocmp.Transform(), cmp.Exporter(func(reflect.Type) bool { return true }))
	return Check{show(want), func(got any) string {
		want := want
		if err, isErr := got.(error); isErr && !isNil(got) {
			if target, ok := want.(error); ok && errors.Is(err, target) {
				return ""
			} else if _, isText := want.(string); isText {
				got = err.Error()
			}
		}
		if got != nil {
			if fitted, err := fit(want, reflect.TypeOf(got)); err == nil {
				want = fitted.Interface()
			}
		}
		if cmp.Equal(want, got, options...) {
			return ""
		}
		if g, w := show(got), show(want); g != w && len(g)+len(w) < 80 {
			return fmt.Sprintf("got %s, want %s", g, w)
		}
		return "the value differs (-want +got):\n" + cmp.Diff(want, got, options...)
	}}
}

func textCheck(name, want string, diff func(got string) string) Check {
	return Check{fmt.Sprintf("%s(%q)", name, want), func(got any) string {
		text, ok := textOf(got)
		if !ok {
			return fmt.Sprintf("got %s, a %T, and %s needs text", show(got), got, name)
		}
		return diff(text)
	}}
}

// Prefix passes text that begins with want.
func Prefix(want string) Check {
	return textCheck("Prefix", want, func(got string) string {
		if n := longest(want, func(part string) bool { return strings.HasPrefix(got, part) }); n < len(want) {
			return fmt.Sprintf("got %s, want the prefix %q; after %d bytes it has %s for %q", show(got), want, n, show(got[n:min(len(got), len(want))]), want[n:])
		}
		return ""
	})
}

// Suffix passes text that ends with want.
func Suffix(want string) Check {
	return textCheck("Suffix", want, func(got string) string {
		if !strings.HasSuffix(got, want) {
			return fmt.Sprintf("got %s, want the suffix %q; it ends with %q", show(got), want, got[max(0, len(got)-len(want)):])
		}
		return ""
	})
}

// Contains passes text that has want in it.
func Contains(want string) Check {
	return textCheck("Contains", want, func(got string) string {
		n := longest(want, func(part string) bool { return strings.Contains(got, part) })
		if n == len(want) {
			return ""
		}
		diff := fmt.Sprintf("got %s, want it to contain %q", show(got), want)
		if at := strings.Index(got, want[:n]); n > 0 {
			diff += fmt.Sprintf("; the nearest is %q at byte %d", got[at:min(len(got), at+len(want))], at)
		}
		return diff
	})
}

// longest is the length of the longest start of text that fits.
func longest(text string, fits func(string) bool) (n int) {
	if fits(text) {
		return len(text)
	}
	for fits(text[:n+1]) {
		n++
	}
	return n
}

// Regexp passes text in which the pattern finds a match.
func Regexp(pattern string) Check {
	compiled, err := regexp.Compile(pattern)
	return textCheck("Regexp", pattern, func(got string) string {
		switch {
		case err != nil:
			return err.Error()
		case !compiled.MatchString(got):
			return fmt.Sprintf("got %s, want a match of %#q", show(got), pattern)
		}
		return ""
	})
}
