package check

import "slices"

// Membership checks membership streams. A client's index never goes back, one
// index always has the same members, there is always a voter, and no node is
// listed twice, as a voter and a learner or otherwise.
func Membership(h History[View]) Result {
	if r, ok := wellFormed(h); !ok {
		return r
	}
	f := findings[View]{history: h}
	latest := map[int]int{}     // by client
	firstAt := map[uint64]int{} // by index
	for i, op := range h {
		if op.Outcome != OK {
			continue
		}
		view := op.Data
		if len(view.Voters) == 0 {
			f.fault("empty", []int{i}, "The membership at index %d has no voters.", view.Index)
		}
		members := slices.Concat(view.Voters, view.Learners)
		slices.Sort(members)
		for m := 1; m < len(members); m++ {
			switch node := members[m]; {
			case node != members[m-1]:
			case slices.Contains(view.Voters, node) && slices.Contains(view.Learners, node):
				f.fault("voter-and-learner", []int{i}, "Node %d is both a voter and a learner at index %d.", node, view.Index)
			default:
				f.fault("duplicated", []int{i}, "Node %d is listed twice at index %d.", node, view.Index)
			}
		}
		if before, ok := latest[op.Client]; ok && h[before].Data.Index > view.Index {
			f.fault("regressed", []int{before, i}, "The membership stream of client %d went back from index %d to %d.",
				op.Client, h[before].Data.Index, view.Index)
		}
		latest[op.Client] = i
		if first, ok := firstAt[view.Index]; !ok {
			firstAt[view.Index] = i
		} else if other := h[first].Data; !sameNodes(view.Voters, other.Voters) || !sameNodes(view.Learners, other.Learners) {
			f.fault("diverged", []int{first, i}, "Index %d was reported with two different memberships.", view.Index)
		}
	}
	return f.result()
}

func sameNodes(a, b []int) bool {
	return slices.Equal(a, b) || slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
