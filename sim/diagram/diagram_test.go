package diagram_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/diagram"
)

func draw(t *testing.T, d diagram.Drawing, format diagram.Format) string {
	for i, e := range []sim.Event{
		{Kind: sim.KindBoot, Process: "node1"},
		{Kind: sim.KindMessage, Peer: "end", Process: "node1", Text: "<img:x> %date() **a**; #1\n@enduml"},
		{Kind: sim.KindTimer, Process: "node1"},
		{Kind: sim.KindState, Process: "node1", State: sim.State{Role: "leader", Term: 2}},
		{Kind: sim.KindState, Process: "node1", State: sim.State{Role: "leader", Term: 2, Detail: "more"}},
		{Kind: sim.KindResponse, Peer: "node1", Process: "end", Text: "yes"},
		{Kind: sim.KindBoot, Process: "node1"},
		{Kind: sim.KindFailure, Text: "lost"},
	} {
		e.At = time.Duration(i) * time.Second
		d.Add(e)
	}
	var out strings.Builder
	if err := d.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextStaysTextInBothFormats(t *testing.T) {
	for format, want := range map[diagram.Format]string{
		diagram.PlantUML: `@startuml
title a run
hide footbox
participant "end" as end_1
participant "node1" as node1
end_1 -> node1 : 1.0000s <U+003C>img:x> <U+0025>date() *<U+002A>a*<U+002A>; #1
note over node1 : 3.0000s leader term=2
node1 --> end_1 : 5.0000s yes
note over node1 : 6.0000s restarts
note over end_1,node1 : 7.0000s failure: lost
@enduml
`,
		diagram.Mermaid: `sequenceDiagram
title a run
participant end_1 as end
participant node1 as node1
end_1->>node1: 1.0000s #60;img:x#62; #37;date() **a**#59; #35;1
Note over node1: 3.0000s leader term=2
node1-->>end_1: 5.0000s yes
Note over node1: 6.0000s restarts
Note over end_1,node1: 7.0000s failure: lost
`} {
		if diff := cmp.Diff(want, draw(t, diagram.Drawing{}, format)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", format, diff)
		}
	}
}

func TestTheFailureOutlastsLimitsAndFilters(t *testing.T) {
	if got := draw(t, diagram.Drawing{Limit: 2}, diagram.PlantUML); !strings.Contains(got, "3 earlier events are left out") || !strings.Contains(got, "failure: lost") {
		t.Error(got)
	}
	if got := draw(t, diagram.Drawing{Processes: []string{"node2"}}, diagram.PlantUML); strings.Contains(got, "node1") || !strings.Contains(got, "failure: lost") {
		t.Error(got)
	}
}
