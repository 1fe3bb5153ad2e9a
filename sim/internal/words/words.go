// Package words splits and joins the lines of a plan. It imports nothing of
// this module.
package words

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file, going by its byte order mark if it has one.
func Decode(file []byte) string {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), file) // bad bytes become U+FFFD
	return string(text)
}

// Split cuts a line at white space, up to a word that begins with #. Any part
// of a word may be in double quotes, with Go's escapes.
func Split(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" || line[0] == '#' {
			return words, nil
		}
		var word strings.Builder
		for line != "" {
			r, size := utf8.DecodeRuneInString(line)
			if unicode.IsSpace(r) {
				break
			}
			text := line[:size]
			if r == '"' {
				quoted, err := strconv.QuotedPrefix(line)
				if err != nil {
					return nil, errors.New("a quoted string is not closed, or has a bad escape")
				}
				size = len(quoted)
				text, _ = strconv.Unquote(quoted)
			}
			word.WriteString(text)
			line = line[size:]
		}
		words = append(words, word.String())
	}
}

// Quote returns a form of s that Split reads as one word.
func Quote(s string) string {
	if quoted := strconv.Quote(s); s == "" || len(quoted) != len(s)+2 || strings.ContainsAny(s, " #") {
		return quoted
	}
	return s
}

// maxTime keeps sums of times far from overflow.
const maxTime = 365 * 24 * time.Hour

// Offset reads a time such as -1.5s. A bare number means seconds.
func Offset(word string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(word))
	if err != nil && !strings.ContainsFunc(word, unicode.IsLetter) {
		d, err = time.ParseDuration(word + "s")
	}
	if err != nil || d.Abs() > maxTime {
		return 0, fmt.Errorf("%q is not a time such as 1.5s or 20ms, of at most a year", word)
	}
	return d, nil
}

// Time is Offset for a time that cannot be negative.
func Time(word string) (time.Duration, error) {
	d, err := Offset(word)
	if d < 0 {
		return 0, fmt.Errorf("the time %s is negative", word)
	}
	return d, err
}

// FormatTime writes a time in ASCII.
func FormatTime(d time.Duration) string { return strings.Replace(d.String(), "µ", "u", 1) }

// Int reads a whole number from low to high.
func Int(word string, low, high int) (int, error) {
	n, err := strconv.Atoi(word)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a whole number", word)
	case n < low || n > high:
		return 0, fmt.Errorf("%d is not between %d and %d", n, low, high)
	}
	return n, nil
}

// AnyInt reads a whole number.
func AnyInt(word string) (int, error) { return Int(word, math.MinInt, math.MaxInt) }

// Grouped writes a number with commas.
func Grouped(n uint64) string {
	if n < 1000 {
		return strconv.FormatUint(n, 10)
	}
	return fmt.Sprintf("%s,%03d", Grouped(n/1000), n%1000)
}
