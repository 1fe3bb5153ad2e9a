package workload

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sequencer/sequencer/sim/plan"
)

func newOp(name string, args ...int) plan.Op { return plan.Op{Name: name, Args: args} }

// parse returns what a client does for an operation.
func (r *Run) parse(op plan.Op) (func(*Client), error) {
	args := arguments{rest: op.Args, text: op.Text}
	for _, p := range r.parts {
		do := p.parse(strings.ToLower(op.Name), &args)
		if do == nil {
			continue
		}
		if len(args.rest) > 0 {
			args.fail("it has too many numbers")
		}
		if args.problem != "" {
			return nil, fmt.Errorf("operation %q: %s", op.What(), args.problem)
		}
		return do, nil
	}
	return nil, fmt.Errorf("operation %q: this workload has no %q", op.What(), op.Name)
}

// arguments reads an operation's numbers, and keeps the first problem.
type arguments struct {
	rest    []int
	text    string
	problem string
}

func (a *arguments) fail(format string, args ...any) {
	if a.problem == "" {
		a.problem, a.rest = fmt.Sprintf(format, args...), nil
	}
}

// upTo reads a number from 0 to most.
func (a *arguments) upTo(most int) int {
	if len(a.rest) == 0 {
		a.fail("a number is missing")
		return 0
	}
	n := a.rest[0]
	if a.rest = a.rest[1:]; n < 0 || n > most {
		a.fail("%d is not from 0 to %d", n, most)
		return 0
	}
	return n
}

func (a *arguments) value() int64 { return int64(a.upTo(math.MaxInt32)) }

func (a *arguments) key(prefix string) string { return prefix + itoa(a.value()) }

func itoa[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// atoi turns what is no number into one that nobody wrote, for a checker to find.
func atoi(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return -1 << 40
	}
	return n
}

func atois(texts []string) []int64 {
	numbers := make([]int64, len(texts))
	for i, text := range texts {
		numbers[i] = atoi(text)
	}
	return numbers
}
