package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// File defines a flag that names a file. In a config file it is relative to that.
func File(flags *pflag.FlagSet, target *string, name, usage string) {
	flags.Var(path(target), name, usage)
	flags.Lookup(name).Annotations = map[string][]string{cobra.BashCompFilenameExt: nil}
}

// Dir is like File, for a directory.
func Dir(flags *pflag.FlagSet, target *string, name, usage string) {
	flags.Var(path(target), name, usage)
	flags.Lookup(name).Annotations = map[string][]string{cobra.BashCompSubdirsInDir: nil}
}

func path(target *string) pflag.Value {
	return value[string]{target, "path", func(text string) (string, error) {
		if text == "" {
			return "", errors.New("expected a path")
		}
		return text, nil
	}, strings.Clone}
}

func isPath(flag *pflag.Flag) bool {
	_, file := flag.Annotations[cobra.BashCompFilenameExt]
	_, dir := flag.Annotations[cobra.BashCompSubdirsInDir]
	return file || dir
}

// value is a flag that checks what it is given, so that an error names the flag.
// Its default is what the target holds when the flag is defined.
type value[T comparable] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (v value[T]) Type() string { return v.kind }

func (v value[T]) Set(text string) (err error) {
	*v.target, err = v.parse(strings.TrimSpace(text))
	return err
}

func (v value[T]) String() string {
	if *v.target == *new(T) {
		return ""
	}
	return v.format(*v.target)
}

// Count is a whole number from 1 to limit.
func Count(target *int, limit int) pflag.Value {
	return value[int]{target, "number", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > limit {
			return 0, fmt.Errorf("expected a whole number from 1 to %d", limit)
		}
		return n, nil
	}, strconv.Itoa}
}

// Duration is a time above zero.
func Duration(target *time.Duration) pflag.Value {
	return value[time.Duration]{target, "duration", func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d <= 0 {
			return 0, errors.New("expected a time above zero with its unit, such as 500ms, 10s or 24h")
		}
		return d, nil
	}, time.Duration.String}
}

// sizeUnits has the unit of 1<<(10*i) bytes at index i.
func sizeUnits() []string { return []string{"B", "KiB", "MiB", "GiB"} }

// Size is a number of bytes from 1 to limit, with or without a unit.
func Size(target *int, limit int) pflag.Value {
	return value[int]{target, "size", func(text string) (int, error) {
		digits := strings.TrimRightFunc(text, func(r rune) bool { return r < '0' || r > '9' })
		n, err := strconv.Atoi(digits)
		written := strings.TrimSpace(text[len(digits):])
		for i, unit := range sizeUnits() {
			if (written == "" || strings.EqualFold(written, unit)) && err == nil && n > 0 && n <= limit>>(10*i) {
				return n << (10 * i), nil
			}
		}
		return 0, fmt.Errorf("expected a size from 1 to %s, in bytes, KiB, MiB or GiB", formatSize(limit))
	}, formatSize}
}

func formatSize(n int) string {
	units := sizeUnits()
	for len(units) > 1 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return strconv.Itoa(n) + units[0]
}

// Addr is a "host:port".
func Addr(target *string) pflag.Value {
	return value[string]{target, "host:port", ParseAddr, strings.Clone}
}

// ParseAddr checks that text is a "host:port", of which the host may be empty.
func ParseAddr(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if n, portErr := strconv.Atoi(port); err != nil || portErr != nil || n < 0 || n > math.MaxUint16 || strings.ContainsAny(host, " /=") {
		return "", fmt.Errorf("%q is not a host:port", text)
	}
	return text, nil
}

const listSuffix = ",..."

// list is a flag that may be repeated, and that takes items with commas between.
type list[T any] struct {
	target *[]T
	kind   string
	parse  func(string) (T, error)
}

// List is a list of whatever parse takes.
func List[T any](target *[]T, kind string, parse func(string) (T, error)) pflag.Value {
	return list[T]{target: target, kind: kind, parse: parse}
}

func (l list[T]) Type() string   { return l.kind + listSuffix }
func (l list[T]) String() string { return "" }

func (l list[T]) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		parsed, err := l.parse(item)
		if err != nil {
			return err
		}
		*l.target = append(*l.target, parsed)
	}
	return nil
}
