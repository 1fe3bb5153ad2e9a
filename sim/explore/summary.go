package explore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/trial"
)

// A Summary is the outcome of the first Runs runs of a shard of a campaign.
type Summary struct {
	System   string   `json:"system"`
	Campaign Campaign `json:"campaign"`
	Shard    Shard    `json:"shard"`

	Runs        int     `json:"runs"`
	Failed      int     `json:"failed"`
	Events      uint64  `json:"events"`
	OpsAcked    uint64  `json:"ops_acked"`
	SimSeconds  float64 `json:"sim_seconds"`
	WallSeconds float64 `json:"wall_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`

	Workloads Counts `json:"workloads"` // runs
	Faults    Counts `json:"faults"`    // those that took effect
	Probes    Counts `json:"probes"`
	// Failures has one entry for each kind, in the order of their first runs.
	Failures []*Failure `json:"failures"`
}

// Counts says how often each thing happened, with 0 for what was possible.
type Counts map[string]uint64

// Never lists the names whose count is 0.
func (c Counts) Never() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(name string) bool { return c[name] > 0 })
}

func (c Counts) add(other Counts) {
	for name, n := range other {
		c[name] += n
	}
}

// A Failure stands for all the runs that failed in one way. Its details are
// those of the first, or of what that was shrunk to.
type Failure struct {
	Seed uint64 `json:"seed"`
	sim.Failure
	Count    int    `json:"count"`
	Shrunk   bool   `json:"shrunk"`
	PlanText string `json:"plan_text"`
	// Plan is the file that holds PlanText, and Replay the command that runs
	// the failure again. Whoever saves the failure fills them in.
	Plan   string `json:"plan"`
	Replay string `json:"replay"`
	// Report is the file that holds its page, if one was written.
	Report string `json:"report,omitempty"`
}

// maxKinds bounds the failures that a summary describes. All are counted.
const maxKinds = 1000

// NewSummary returns the summary of no runs.
func NewSummary(system *trial.System, c Campaign, shard Shard) *Summary {
	s := emptySummary(system.Name, c, shard)
	workloads, kinds := c.Shape.Workloads, c.Shape.Faults
	if len(workloads) == 0 {
		workloads = system.Workloads
	}
	if kinds == nil {
		kinds = system.FaultKinds()
	}
	for _, name := range workloads {
		s.Workloads[name] = 0
	}
	for _, k := range kinds {
		s.Faults[string(k)] = 0
	}
	for _, p := range system.Probes {
		s.Probes[p.Name()] = 0
	}
	return s
}

func emptySummary(system string, c Campaign, shard Shard) *Summary {
	return &Summary{
		System: system, Campaign: c, Shard: shard,
		Workloads: Counts{}, Faults: Counts{}, Probes: Counts{}, Failures: []*Failure{},
	}
}

// ParseSummary reads a summary's JSON.
func ParseSummary(text []byte) (*Summary, error) {
	s := new(Summary)
	if err := json.Unmarshal(text, s); err != nil {
		return nil, fmt.Errorf("not the summary of an exploration: %w", err)
	}
	if s.System == "" || s.Shard.Index < 0 || s.Shard.Index >= s.Shard.Count || s.Runs < 0 || s.Runs > s.Planned() ||
		s.Workloads == nil || s.Faults == nil || s.Probes == nil || slices.Contains(s.Failures, nil) {
		return nil, errors.New("not the summary of an exploration: fields are missing or out of range")
	}
	return s, nil
}

// Planned is the number of runs in the shard.
func (s *Summary) Planned() int {
	if s.Campaign.Runs <= s.Shard.Index {
		return 0
	}
	return (s.Campaign.Runs-s.Shard.Index-1)/s.Shard.Count + 1
}

func (s *Summary) add(t *task) {
	r := t.result
	s.Runs++
	s.Events += r.Events
	s.OpsAcked += uint64(r.OpsAcked)
	s.addSimSeconds(float64(r.SimTime.Milliseconds()) / 1000)
	if t.plan.Workload != "" {
		s.Workloads[t.plan.Workload]++
	}
	for _, strike := range r.Strikes {
		if len(strike.Victims) > 0 {
			s.Faults[string(strike.Kind)]++
		}
	}
	s.Probes.add(r.Probes)
	if r.Failure == nil {
		return
	}
	s.Failed++
	if known := s.failure(r.Failure.Kind()); known != nil {
		known.Count++
	} else if len(s.Failures) < maxKinds {
		s.Failures = append(s.Failures, &Failure{Seed: t.seed, Failure: *r.Failure, Count: 1, PlanText: t.plan.String()})
	}
}

// addSimSeconds keeps to whole milliseconds, so that any order gives one sum.
func (s *Summary) addSimSeconds(seconds float64) {
	s.SimSeconds = math.Round((s.SimSeconds+seconds)*1000) / 1000
}

func (s *Summary) failure(kind string) *Failure {
	for _, f := range s.Failures {
		if f.Kind() == kind {
			return f
		}
	}
	return nil
}

// SameCampaign returns an error unless two summaries are of one campaign.
func (s *Summary) SameCampaign(other *Summary) error {
	describe := func(s *Summary) string {
		text, _ := json.Marshal(s.Campaign) // it holds nothing that cannot be encoded
		return fmt.Sprintf("%s %s in %d shards", s.System, text, s.Shard.Count)
	}
	if a, b := describe(s), describe(other); a != b {
		return fmt.Errorf("the explorations differ:\n  %s\n  %s", a, b)
	}
	return nil
}

// Merge joins the summaries of all the shards of a campaign. The wall time is
// that of the slowest.
func Merge(shards []*Summary) (*Summary, error) {
	if len(shards) == 0 {
		return nil, errors.New("there is nothing to merge")
	}
	first := shards[0]
	whole := emptySummary(first.System, first.Campaign, Whole())
	seen := map[int]bool{}
	var failures []*Failure
	for _, s := range shards {
		if err := first.SameCampaign(s); err != nil {
			return nil, err
		}
		if seen[s.Shard.Index] {
			return nil, fmt.Errorf("shard %d/%d is given twice", s.Shard.Index, s.Shard.Count)
		}
		seen[s.Shard.Index] = true
		whole.Runs += s.Runs
		whole.Failed += s.Failed
		whole.Events += s.Events
		whole.OpsAcked += s.OpsAcked
		whole.addSimSeconds(s.SimSeconds)
		whole.WallSeconds = max(whole.WallSeconds, s.WallSeconds)
		whole.CPUSeconds += s.CPUSeconds
		whole.Workloads.add(s.Workloads)
		whole.Faults.add(s.Faults)
		whole.Probes.add(s.Probes)
		failures = append(failures, s.Failures...)
	}
	for i := range first.Shard.Count {
		if !seen[i] {
			return nil, fmt.Errorf("shard %d/%d is missing", i, first.Shard.Count)
		}
	}
	base := first.Campaign.Seed
	slices.SortFunc(failures, func(a, b *Failure) int { return cmp.Compare(a.Seed-base, b.Seed-base) })
	for _, f := range failures {
		if known := whole.failure(f.Kind()); known != nil {
			known.Count += f.Count
		} else {
			copied := *f
			whole.Failures = append(whole.Failures, &copied)
		}
	}
	return whole, nil
}
