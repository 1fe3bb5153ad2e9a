package explore

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/plan"
)

// round tries every kind of edit. Those that make runs cheaper come first.
func (s *shrinker) round() {
	s.sweep(fixed(1), s.dropUnused)
	s.sweep(func() int { return len(s.best.Faults) }, s.pinTarget)
	s.sweep(func() int { return len(s.best.Faults) }, s.pinTime)
	s.sweep(fixed(3), skipAhead)
	dropChunks(s, func(p *plan.Plan) *[]fault.Fault { return &p.Faults }, 64)
	s.dropKeys(func(p *plan.Plan) map[string]int { return p.Buggify })
	s.shrinkKnobs()
	s.dropOpsBy(func(op plan.Op) string { return op.Client })
	s.dropOpsBy(func(op plan.Op) string { return op.Name })
	dropChunks(s, func(p *plan.Plan) *[]plan.Op { return &p.Ops }, max(24, int(s.effort/8/(s.result.Events+runOverhead))/s.luck))
	s.sweep(fixed(1), s.dropUnused)
	s.sweep(fixed(4), closeGap)
	s.sweep(func() int { return len(s.best.Faults) * simplifications }, simplifyFault)
	s.sweep(fixed(len(s.System.Knobs)), s.defaultKnob)
	s.sweep(fixed(3), roundTimes)
}

func fixed(n int) func() int { return func() int { return n } }

// dropUnused drops what came after the failure, and faults that had no effect.
func (s *shrinker) dropUnused(p *plan.Plan, _ int) bool {
	const grain = 10 * time.Millisecond
	p.Duration = min(p.Duration, max(0, s.result.Failure.At-s.result.PlayBegan).Truncate(grain)+grain)
	p.Faults = nil
	for _, strike := range s.result.Planned {
		if len(strike.Victims) > 0 {
			p.Faults = append(p.Faults, strike.Fault)
		}
	}
	p.Trim()
	return p.Duration < s.best.Duration || len(p.Faults) < len(s.best.Faults) || len(p.Ops) < len(s.best.Ops)
}

// pinTarget names the processes that a fault drew, so that other edits do not
// change its aim. A role says more than a name, and stays.
func (s *shrinker) pinTarget(p *plan.Plan, i int) bool {
	f := &p.Faults[i]
	if i >= len(s.result.Planned) || strings.HasPrefix(string(f.Target), "role:") {
		return false
	}
	victims := s.result.Planned[i].Victims
	pinned := fault.Target(strings.Join(slices.Sorted(slices.Values(victims)), ","))
	whole := strings.HasPrefix(string(f.Target), "all") && len(victims) > 1
	if len(victims) == 0 || whole || pinned == f.Target {
		return false
	}
	f.Target = pinned
	return true
}

// pinTime replaces the wait for a probe by the time at which it ended.
func (s *shrinker) pinTime(p *plan.Plan, i int) bool {
	f := &p.Faults[i]
	if f.After == "" || f.Target == fault.Trigger || i >= len(s.result.Planned) || len(s.result.Planned[i].Victims) == 0 {
		return false
	}
	f.At, f.After, f.Lag = s.result.Planned[i].Struck-s.result.PlayBegan, "", 0
	return true
}

// retime moves everything in a plan, and its end.
func retime(p *plan.Plan, move func(time.Duration) time.Duration) {
	for i := range p.Ops {
		p.Ops[i].At = move(p.Ops[i].At)
	}
	for i := range p.Faults {
		f := &p.Faults[i]
		end := move(f.At + f.For)
		if f.At = move(f.At); f.For > 0 {
			f.For = max(end-f.At, min(f.For, time.Millisecond))
		}
	}
	p.Duration = move(p.Duration)
}

// skipAhead drops the first seven eighths, half or quarter of a plan.
func skipAhead(p *plan.Plan, i int) bool {
	skip := []time.Duration{p.Duration / 8 * 7, p.Duration / 2, p.Duration / 4}[i].Truncate(100 * time.Millisecond)
	retime(p, func(at time.Duration) time.Duration { return at - skip })
	p.Trim()
	return skip > 0
}

// closeGap shortens the i-th longest time in which the plan does nothing.
func closeGap(p *plan.Plan, i int) bool {
	times := []time.Duration{0, p.Duration}
	for _, op := range p.Ops {
		times = append(times, op.At)
	}
	for _, f := range p.Faults {
		times = append(times, f.At, min(f.At+f.For, p.Duration))
	}
	slices.Sort(times)
	type gap struct{ end, length time.Duration }
	var gaps []gap
	for j, end := range times[1:] {
		gaps = append(gaps, gap{end, end - times[j]})
	}
	slices.SortStableFunc(gaps, func(a, b gap) int { return int((b.length - a.length).Milliseconds()) })
	if i >= len(gaps) {
		return false
	}
	cut := (gaps[i].length / 2).Truncate(100 * time.Millisecond)
	retime(p, func(at time.Duration) time.Duration {
		if at >= gaps[i].end {
			return at - cut
		}
		return min(at, gaps[i].end-cut)
	})
	return cut > 0
}

func roundTimes(p *plan.Plan, i int) bool {
	unit := []time.Duration{100 * time.Millisecond, 10 * time.Millisecond, time.Millisecond}[i]
	before := p.String()
	retime(p, func(at time.Duration) time.Duration { return at.Truncate(unit) })
	return p.String() != before
}

// dropChunks removes ever shorter runs of a list, down to the given number of them.
func dropChunks[T any](s *shrinker, list func(*plan.Plan) *[]T, maxChunks int) {
	length := func() int { return len(*list(s.best)) }
	for size := length(); size > 0 && length() <= size*maxChunks; size = min(length(), (size+1)/2, size-1) {
		s.sweep(func() int { return (length() + size - 1) / size }, func(p *plan.Plan, i int) bool {
			items := list(p)
			*items = slices.Delete(*items, i*size, min((i+1)*size, len(*items)))
			return true
		})
	}
}

// dropKeys empties a map, or else removes its keys one by one.
func (s *shrinker) dropKeys(of func(*plan.Plan) map[string]int) {
	s.sweep(func() int { return min(1, len(of(s.best))) }, func(p *plan.Plan, _ int) bool {
		clear(of(p))
		return true
	})
	s.sweep(func() int { return len(of(s.best)) }, func(p *plan.Plan, i int) bool {
		delete(of(p), slices.Sorted(maps.Keys(of(p)))[i])
		return true
	})
}

// dropOpsBy removes all the operations that have something in common.
func (s *shrinker) dropOpsBy(key func(plan.Op) string) {
	var keys []string
	for _, op := range s.best.Ops {
		keys = append(keys, key(op))
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	s.sweep(fixed(min(len(keys), 32)), func(p *plan.Plan, i int) bool {
		p.Ops = slices.DeleteFunc(p.Ops, func(op plan.Op) bool { return key(op) == keys[i] })
		return len(p.Ops) < len(s.best.Ops)
	})
}

func (s *shrinker) shrinkKnobs() {
	for _, k := range s.System.Knobs {
		choices := slices.Compact(slices.Sorted(slices.Values(k.Choices)))
		s.sweep(fixed(len(choices)), func(p *plan.Plan, i int) bool {
			lower := k.Shrink && choices[i] < s.System.Knob(p, k.Name)
			p.Knobs[k.Name] = choices[i]
			return lower
		})
	}
}

func (s *shrinker) defaultKnob(p *plan.Plan, i int) bool {
	k := s.System.Knobs[i]
	value, set := p.Knobs[k.Name]
	delete(p.Knobs, k.Name)
	return set && (!k.Shrink || value > k.Default)
}

const simplifications = 6

func simplifyFault(p *plan.Plan, i int) bool {
	f := &p.Faults[i/simplifications]
	before := *f
	names := strings.Split(string(f.Target), ",")
	switch i % simplifications {
	case 0:
		f.Target = fault.Target(names[0])
	case 1:
		f.Target = fault.Target(strings.Join(names[min(1, len(names)-1):], ","))
	case 2:
		f.Others = ""
	case 3:
		f.Power, f.Path = false, ""
	case 4:
		if f.Kind != fault.Bandwidth {
			f.Count /= 2
		}
	case 5:
		if f.At+f.For > p.Duration {
			f.For = 0
		}
	}
	return *f != before
}
