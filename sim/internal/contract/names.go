package contract

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// folded is a name without its case, spaces and punctuation.
func folded(name string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(name, isSeparator), ""))
}

// exported turns "late payment" into "LatePayment".
func exported(name string) (result string) {
	for _, word := range strings.FieldsFunc(name, isSeparator) {
		letters := []rune(word)
		result += string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return result
}

// match returns the index of a name among the real ones, or -1. An exact match comes first.
func match(name string, real []string) int {
	if i := slices.Index(real, name); i >= 0 || folded(name) == "" {
		return i
	}
	return slices.IndexFunc(real, func(r string) bool { return folded(r) == folded(name) })
}

// nearest ends a message about a name that matches none of the real ones.
func nearest(name string, real []string) string {
	if len(real) == 0 {
		return "; there are none"
	}
	typed := []rune(folded(name))
	return "; the nearest is " + slices.MinFunc(real, func(a, b string) int {
		return distance(typed, []rune(folded(a))) - distance(typed, []rune(folded(b)))
	})
}

// distance counts the insertions and deletions that turn a into b.
func distance(a, b []rune) int {
	common := make([]int, len(b)+1)
	for _, letter := range a {
		diagonal := 0
		for j := range b {
			above := common[j+1]
			if common[j+1] = max(above, common[j]); letter == b[j] {
				common[j+1] = diagonal + 1
			}
			diagonal = above
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}

// unique returns name, with a number if it is taken.
func unique(name string, taken []string) string {
	result := name
	for n := 2; slices.Contains(taken, result); n++ {
		result = fmt.Sprint(name, n)
	}
	return result
}

func namesOf[T interface{ Name() string }](items []T) (names []string) {
	for _, item := range items {
		names = append(names, item.Name())
	}
	return names
}

// A drift is a place where a diagram does not fit the Go types.
type drift struct{ error }

func driftf(format string, args ...any) error { return drift{fmt.Errorf(format, args...)} }
