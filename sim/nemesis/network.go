package nemesis

import (
	"slices"
	"time"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
)

func (n *Nemesis) startOnLinks(s *Strike, victims []fault.Member) {
	portable := slices.Contains(Portable(), s.Kind)
	if len(victims) == 0 || !portable && n.world == nil {
		return
	}
	r := sim.NewRand(n.seedOf(s), "links")
	links := s.Links(victims, s.members, r)
	if len(links) == 0 {
		return
	}
	var names []string
	for _, m := range victims {
		names = append(names, m.Name)
	}
	n.hit(s, names...)
	var effects []*effect
	for _, link := range links {
		e := &effect{Link: link, strike: s}
		if portable {
			e.undo = n.cluster.Cut(link)
		} else {
			e.undo = n.impair(s, link)
		}
		if e.undo != nil {
			effects = append(effects, e)
		}
	}
	switch s.Kind {
	case fault.Clog:
		for _, e := range effects {
			n.hold(s.For-time.Duration(r.Int64N(int64(s.For/2)+1)), e)
		}
	case fault.Flap:
		n.flap(s, effects)
	default:
		n.hold(s.For, effects...)
	}
}

// flap takes over effects that are cuts, and turns them off and on.
func (n *Nemesis) flap(s *Strike, effects []*effect) {
	heals := make([]func(), len(effects)) // nil while the link is open
	open := func(i int) {
		if heals[i] != nil {
			heals[i]()
			heals[i] = nil
		}
	}
	for i, e := range effects {
		heals[i], e.undo = e.undo, func() { open(i) }
	}
	n.hold(s.For, effects...)
	var toggle func()
	toggle = func() {
		for i, e := range effects {
			if e.undo != nil && heals[i] == nil {
				heals[i] = n.cluster.Cut(e.Link)
			} else {
				open(i)
			}
		}
		if s.effects > 0 {
			n.cluster.After(s.By, toggle)
		}
	}
	n.cluster.After(s.By, toggle)
}

func (n *Nemesis) impair(s *Strike, link fault.Link) (undo func()) {
	w := n.world
	from, to := w.Process(link.From), w.Process(link.To)
	var i sim.Impairment
	switch s.Kind {
	case fault.Reset:
		if link.From < link.To {
			w.ResetConns(from, to)
			w.ResetConns(to, from)
		}
		return nil
	case fault.HalfOpen:
		w.FreezeConns(from, to)
		return nil
	case fault.LateMessages:
		return w.FreezeConns(from, to)
	case fault.Clog:
		i.Clog = true
	case fault.Bandwidth:
		i.BytesPerSecond = s.Count
	case fault.Delay:
		i.Jitter = s.By
	case fault.Loss:
		i.Loss = float64(s.Percent) / 100
	case fault.Duplicate:
		i.Duplicate = float64(s.Percent) / 100
	}
	return w.Impair(from, to, i)
}
