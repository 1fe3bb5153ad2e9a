package fault

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A Target picks processes when a fault starts. It is a comma list of:
//
//	node2            the process with that name
//	any:node         one of a group that is up; also all:, minority: and majority:
//	any              the same among all processes; also all, minority and majority
//	role:leader      the one with that role, and of several the one in the latest term
//	zone:a           all in a zone; zone:any draws the zone
//	trigger          the one that reached the probe of Fault.After
type Target string

// Trigger is the process that set off a fault with After.
const Trigger Target = "trigger"

// A Member is a process, as far as aiming goes.
type Member struct {
	Name, Group, Zone, Role string
	Term                    uint64
	Up                      bool
}

func (t Target) validate() error {
	for term := range strings.SplitSeq(string(t), ",") {
		selector, name, qualified := strings.Cut(term, ":")
		known := slices.Contains([]string{"any", "all", "minority", "majority", "role", "zone"}, strings.ToLower(selector))
		if term == "" || qualified && (!known || name == "") {
			return fmt.Errorf("the target %q is not a process name, any:GROUP, all:GROUP, minority:GROUP, majority:GROUP, role:ROLE or zone:ZONE", term)
		}
	}
	return nil
}

// Resolve returns the members that the target picks, in the order given.
func (t Target) Resolve(members []Member, r *rand.Rand) []Member {
	var picked []Member
	for term := range strings.SplitSeq(string(t), ",") {
		picked = append(picked, resolve(term, members, r)...)
	}
	return keep(members, func(m Member) bool { return slices.Contains(picked, m) })
}

func keep(members []Member, wanted func(Member) bool) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !wanted(m) })
}

func resolve(term string, members []Member, r *rand.Rand) []Member {
	if named := keep(members, func(m Member) bool { return m.Name == term }); len(named) > 0 {
		return named
	}
	selector, name, _ := strings.Cut(term, ":")
	group := keep(members, func(m Member) bool { return name == "" || m.Group == name })
	switch strings.ToLower(selector) {
	case "all":
		return group
	case "any":
		return draw(keep(group, func(m Member) bool { return m.Up }), 1, r)
	case "minority":
		return draw(group, max(1, (len(group)-1)/2), r)
	case "majority":
		return draw(group, len(group)/2+1, r)
	case "role":
		holders := draw(keep(members, func(m Member) bool { return m.Role == name }), len(members), r)
		slices.SortStableFunc(holders, func(a, b Member) int { return cmp.Compare(b.Term, a.Term) })
		return holders[:min(1, len(holders))]
	case "zone":
		if zoned := keep(members, func(m Member) bool { return m.Zone != "" }); name == "any" && len(zoned) > 0 {
			name = zoned[r.IntN(len(zoned))].Zone
		}
		return keep(members, func(m Member) bool { return m.Zone == name })
	}
	return nil
}

func draw(members []Member, count int, r *rand.Rand) []Member {
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members[:min(count, len(members))]
}

// A Link is one direction of the path between two processes.
type Link struct{ From, To string }

// Links returns the links that a network fault affects, given its victims.
func (f Fault) Links(victims, members []Member, r *rand.Rand) []Link {
	rest := keep(members, func(m Member) bool { return !slices.Contains(victims, m) })
	peers := keep(rest, func(m Member) bool {
		return slices.ContainsFunc(victims, func(v Member) bool { return v.Group == m.Group })
	})
	if len(peers) == 0 {
		peers = rest
	}
	switch f.Kind {
	case Partition, Isolate, OneWay, Flap, CutZone:
		near, far := f.sides(victims, peers, rest, r)
		if f.Kind == OneWay {
			f.Way = cmp.Or(f.Way, Out)
		}
		return between(near, far, f.Way)
	case Bridge:
		peers = draw(peers, len(peers), r)
		return between(peers[:len(peers)/2], peers[len(peers)/2:], "")
	case Ring:
		return ring(draw(slices.Clone(victims), len(victims), r))
	case CutLink:
		var links []Link
		for i := range victims {
			links = append(links, between(victims[i:i+1], draw(peers, 1, r), "")...)
		}
		return links
	}
	return append(between(victims, rest, f.Way), between(victims, victims, Out)...)
}

func (f Fault) sides(victims, peers, rest []Member, r *rand.Rand) (near, far []Member) {
	near = slices.Clone(victims)
	for _, m := range rest {
		switch place := r.IntN(3); {
		case f.Others == "" || slices.Contains(peers, m) || f.Others == Mixed && place == 0:
			far = append(far, m)
		case f.Others == Mixed && place == 1:
			near = append(near, m)
		}
	}
	return near, far
}

func between(near, far []Member, way Way) []Link {
	var links []Link
	for _, a := range near {
		for _, b := range far {
			if a != b && way != In {
				links = append(links, Link{a.Name, b.Name})
			}
			if a != b && way != Out {
				links = append(links, Link{b.Name, a.Name})
			}
		}
	}
	return links
}

// ring leaves each member just enough neighbours for a majority of its own.
func ring(members []Member) []Link {
	var links []Link
	n := len(members)
	for i, a := range members {
		for j, b := range members {
			if distance := min((i-j+n)%n, (j-i+n)%n); distance > max(1, (n+1)/4) {
				links = append(links, Link{a.Name, b.Name})
			}
		}
	}
	return links
}
