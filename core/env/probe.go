package env

import "fmt"

// A Probe is a named site in the code that the simulator counts. Declare probes
// as constants of type Always, Sometimes or Buggify, and hand the simulator the
// list, so that it can show the ones that it never reached.
type Probe interface {
	Name() string
	Kind() ProbeKind
}

// ProbeKind tells the three types of Probe apart.
type ProbeKind uint8

// The kinds of Probe.
const (
	KindAlways ProbeKind = iota
	KindSometimes
	KindBuggify
)

// Prober is the part of Env behind the probes.
type Prober interface {
	// Reach notes that a site was reached, and reports whether a Buggify site
	// fires this time. On a real machine it only returns false.
	Reach(kind ProbeKind, name string) bool
}

// Always is an invariant. It is checked in production too.
type Always string

// Check panics with a Violation unless the invariant holds.
func (a Always) Check(p Prober, holds bool) {
	p.Reach(KindAlways, string(a))
	if !holds {
		panic(Violation{Invariant: a})
	}
}

// Name implements Probe.
func (a Always) Name() string { return string(a) }

// Kind implements Probe.
func (Always) Kind() ProbeKind { return KindAlways }

// Violation is the panic value of a broken Always.
type Violation struct{ Invariant Always }

func (v Violation) Error() string { return fmt.Sprintf("invariant %q is broken", v.Invariant) }

// Sometimes is a situation that a good test campaign gets into.
type Sometimes string

// Hit notes that the situation arose.
func (s Sometimes) Hit(p Prober) { p.Reach(KindSometimes, string(s)) }

// Name implements Probe.
func (s Sometimes) Name() string { return string(s) }

// Kind implements Probe.
func (Sometimes) Kind() ProbeKind { return KindSometimes }

// Buggify is a choice between the usual path and one that is rare but correct,
// such as refusing a request or cutting a batch short.
type Buggify string

// Fires reports whether to take the rare path. In production it never does.
func (b Buggify) Fires(p Prober) bool { return p.Reach(KindBuggify, string(b)) }

// Name implements Probe.
func (b Buggify) Name() string { return string(b) }

// Kind implements Probe.
func (Buggify) Kind() ProbeKind { return KindBuggify }
