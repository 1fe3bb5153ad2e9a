package fault

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// Aim tells the generator what there is to hit. The zero value aims at any
// process. Repeat a name in a list to have it picked more often.
type Aim struct {
	Groups     []string // the first is the main one, which rings and blackouts hit
	DiskGroups []string // those that use their disks; by default, Groups
	Roles      []string // of processes in the main group
	Zones      bool     // the processes are in several zones
	Paths      []string // patterns for the files that disk faults may single out
	Probes     []string // the moments at which to strike
	// Midway has the probes at which a process is in the middle of an exchange with
	// others or with its disk. Some schedules keep interrupting one of them.
	Midway []string
}

// A Generator draws schedules.
type Generator struct {
	Aim
	Kinds []Kind
	Rand  *rand.Rand
}

// Swarm draws faults that start before end. Each schedule has only some
// of the kinds, since kinds mask each other, and its faults come in bursts,
// since most bugs need a second fault during the recovery from a first.
func (g Generator) Swarm(end time.Duration) []Fault {
	r := g.Rand
	possible := g.possible()
	if len(possible) == 0 || end <= 0 {
		return nil
	}
	var bag []Kind
	for share := pick(r, 10, 25, 25, 50, 100); len(bag) == 0; {
		for _, k := range possible {
			if r.IntN(100) < share {
				bag = append(bag, slices.Repeat([]Kind{k}, k.info().weight)...)
			}
		}
	}
	var faults []Fault
	ambush := g.ambush()
	gap := pick(r, 1500*time.Millisecond, 3*time.Second, 3*time.Second, 6*time.Second)
	for range max(1, end/gap) {
		at := time.Duration(r.Int64N(int64(end)))
		if r.IntN(16) == 0 {
			at = g.span(100*time.Microsecond, time.Second) % end // while the system is starting
		}
		if at = at.Truncate(100 * time.Microsecond); ambush != nil && r.IntN(2) == 0 {
			faults = append(faults, ambush(at))
		} else {
			faults = g.burst(faults, bag, at)
		}
	}
	faults = slices.DeleteFunc(faults, func(f Fault) bool { return f.At >= end })
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	if n := len(faults); n > 0 && r.IntN(2) == 0 {
		faults[n-1].For = 0 // something is still broken when progress is demanded
	}
	return faults
}

// ambush returns nil, or what draws faults of one kind that hit whoever reaches one
// probe. An exchange is over in milliseconds, so faults at random times seldom catch
// it, and those that do seldom outlast the timeouts of the others.
func (g Generator) ambush() func(at time.Duration) Fault {
	r := g.Rand
	kinds := slices.DeleteFunc([]Kind{Pause, Pause, Isolate, Isolate, Clog, Kill, PowerLoss, PowerLoss, DiskStall}, func(k Kind) bool {
		return !slices.Contains(g.Kinds, k)
	})
	if len(g.Midway) == 0 || len(kinds) == 0 || r.IntN(2) == 0 {
		return nil
	}
	kind, probe := pick(r, kinds...), pick(r, g.Midway...)
	return func(at time.Duration) Fault {
		f := g.draw(kind, at)
		f.Target, f.After, f.Lag = Trigger, probe, pick(r, 0, 0, g.span(100*time.Microsecond, 20*time.Millisecond))
		f.For = pick(r, f.For, g.span(time.Second, 8*time.Second))
		return f
	}
}

func (g Generator) burst(faults []Fault, bag []Kind, at time.Duration) []Fault {
	r := g.Rand
	for range pick(r, 1, 1, 1, 2, 2, 3, 4) {
		f := g.draw(pick(r, bag...), at)
		if len(g.Probes) > 0 && !f.Kind.waits() && r.IntN(5) == 0 {
			f.After, f.Lag = pick(r, g.Probes...), pick(r, 0, g.span(100*time.Microsecond, 100*time.Millisecond))
			if f.Kind != Ring && f.Kind != Blackout && f.Kind != CutZone && r.IntN(3) > 0 {
				f.Target = Trigger
			}
		}
		faults = append(faults, f)
		// Damage shows only once the process has to rely on its disk again.
		if crash := pick(r, Kill, PowerLoss); f.Kind.hides() && slices.Contains(g.Kinds, crash) && r.IntN(3) > 0 {
			again := g.draw(crash, at+g.span(time.Millisecond, 2*time.Second))
			again.Target, again.For = g.group("all", g.disks()), g.span(time.Millisecond, time.Second)
			faults = append(faults, again)
		}
		at += g.span(100*time.Microsecond, 2*time.Second)
		if r.IntN(3) == 0 {
			at = f.At + f.For + g.span(100*time.Microsecond, 500*time.Millisecond)
		}
	}
	return faults
}

// waits reports whether the kind has a trigger of its own.
func (k Kind) waits() bool { return k != Bandwidth && slices.Contains(k.Params(), "count") }

func (k Kind) hides() bool { return k.Damages() && k != Wipe || k == FailedSync }

// Regular draws one fault per interval before end, each over before the next.
// Every kind comes once before any comes twice.
func (g Generator) Regular(interval, end time.Duration) []Fault {
	var faults []Fault
	bag := g.possible()
	for at := interval / 2; at < end && len(bag) > 0; at += interval {
		turn := len(faults) % len(bag)
		if turn == 0 {
			g.Rand.Shuffle(len(bag), func(i, j int) { bag[i], bag[j] = bag[j], bag[i] })
		}
		f := g.draw(bag[turn], at)
		if f.For != 0 {
			f.For = interval / 2
		}
		faults = append(faults, f)
	}
	return faults
}

func (g Generator) possible() []Kind {
	return slices.DeleteFunc(slices.Clone(g.Kinds), func(k Kind) bool {
		return k == CutZone && !g.Zones || k == CrashAtProbe && len(g.Probes) == 0
	})
}

func pick[T any](r *rand.Rand, choices ...T) T {
	if len(choices) == 0 {
		var none T
		return none
	}
	return choices[r.IntN(len(choices))]
}

// span draws a round time from low to high, as likely in one octave as in the
// next. It uses no floating point, whose rounding differs between processors.
func (g Generator) span(low, high time.Duration) time.Duration {
	octaves := 1
	for low<<octaves < high {
		octaves++
	}
	start := low << g.Rand.IntN(octaves)
	d := min(high, start+time.Duration(g.Rand.Int64N(int64(start))))
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Truncate(unit)
}

func (g Generator) disks() []string {
	if len(g.DiskGroups) > 0 {
		return g.DiskGroups
	}
	return g.Groups
}

func (g Generator) group(selector string, groups []string) Target {
	if len(groups) == 0 {
		return Target(selector)
	}
	return Target(selector + ":" + pick(g.Rand, groups...))
}

func (g Generator) mainGroup(selector string) Target {
	return g.group(selector, g.Groups[:min(1, len(g.Groups))])
}

// one aims at a single process, with the given chance in ten at a role.
func (g Generator) one(groups []string, roleChance int) Target {
	if len(g.Roles) > 0 && g.Rand.IntN(10) < roleChance {
		return Target("role:" + pick(g.Rand, g.Roles...))
	}
	return g.group("any", groups)
}

func (g Generator) target(k Kind) Target {
	r := g.Rand
	switch {
	case k == Partition:
		return g.mainGroup(pick(r, "minority", "minority", "majority"))
	case k == Isolate:
		return g.one(g.Groups, 8)
	case k == Ring:
		return g.mainGroup("all")
	case k == Blackout:
		return pick(r, "all", g.mainGroup("all"), g.mainGroup("majority"))
	case k == CutZone:
		return "zone:any"
	case k == CrashAtProbe:
		return "all"
	case k == Bridge:
		return g.mainGroup("any")
	case k.Damages() || k.Family() == Disk && r.IntN(6) > 0 || k == CrashAtDiskOp || k == CrashInRecovery:
		return g.one(g.disks(), 3)
	case k.Family() == Disk:
		return g.group("all", g.disks())
	case k == Clog && r.IntN(2) == 0, r.IntN(8) == 0:
		return g.group(pick(r, "minority", "majority", "all"), g.Groups)
	}
	return g.one(g.Groups, 4)
}

func (g Generator) draw(k Kind, at time.Duration) Fault {
	const ms = time.Millisecond
	r := g.Rand
	f := Fault{At: at, Kind: k, Target: g.target(k), For: g.span(200*ms, 8*time.Second)}
	if (k.Family() == Process || k.waits()) && k != Pause && r.IntN(2) == 0 {
		f.For = g.span(ms, 500*ms)
	}
	for _, param := range k.Params() {
		switch param {
		case "others":
			f.Others = pick(r, "", Unaffected, Unaffected, Mixed)
		case "way":
			f.Way = pick(r, "", In, Out)
		case "count":
			f.Count = 1 + r.IntN(pick(r, 1, 4, 16))
		case "percent":
			f.Percent = pick(r, 2, 10, 30, 60)
		case "by":
			f.By = g.span(ms, time.Second)
		case "power":
			f.Power = r.IntN(3) > 0
		case "probe":
			f.Probe = pick(r, g.Probes...)
		case "path":
			f.Path = pick(r, "", pick(r, g.Paths...))
		}
	}
	switch k {
	case CutZone:
		f.Others = ""
	case Flap:
		f.By = g.span(20*ms, 2*time.Second)
	case Bandwidth:
		f.Count = 1000 << r.IntN(8)
	case CrashAtProbe:
		f.Count = pick(r, 1, 1, 2, 3)
	case CrashInRecovery:
		f.Count = 1 + r.IntN(pick(r, 16, 64))
	case LostEntry:
		f.By = pick(r, 0, g.span(ms, 2*time.Second))
	case ClockDrift:
		f.Percent = pick(r, 50, 80, 95, 105, 125, 200)
	case ClockSkew, ClockJump:
		f.By = g.span(10*ms, 10*time.Minute)
		f.By = pick(r, f.By, -f.By)
	}
	if slices.Contains([]Kind{HalfOpen, Reset, BitFlip, Truncate, Misdirect, FailedSync, WriteError, ClockJump}, k) {
		f.For = 0 // they have no end
	}
	return f
}
