package report

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/trial"
)

// The pages' scripts are tested in a browser, by the module in browsertest.

func trace(t *testing.T, boot func(env.Env), lines string) *Run {
	system := &trial.System{Name: "one", Run: func(r *trial.Run) {
		r.Add("a", boot)
		r.Add("b", func(env.Env) {})
		r.Play(nil)
	}}
	p, err := system.Parse([]byte("plan 1 one\nseed 1\nduration 10s\n" + lines))
	if err != nil {
		t.Fatal(err)
	}
	r, err := Trace(t.Context(), explore.Explorer{System: system}, p)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFaultsEndWhenTheyDid(t *testing.T) {
	line := trace(t, func(env.Env) {}, "fault 1s kill a for=1s\nfault 3s clock-jump a by=1s\nfault 4s partition b\n").timeline()
	if len(line.Faults) != 3 {
		t.Fatalf("%d faults", len(line.Faults))
	}
	healed, instant, lasting := line.Faults[0], line.Faults[1], line.Faults[2]
	if line.At[healed.To] != 2*time.Second || instant.To != instant.From || lasting.To != len(line.At) || lasting.Lanes[0] != 1 {
		t.Errorf("healed %+v, instant %+v, lasting %+v", healed, instant, lasting)
	}
	if periods := line.Periods[0]; len(periods) != 3 || !periods[1].Down || periods[1].Role != "killed" {
		t.Errorf("the killed process has the periods %+v", periods)
	}
}

func TestLongRunKeepsItsLandmarksAndItsEnd(t *testing.T) {
	r := trace(t, func(e env.Env) {
		var spin env.Timer
		spin = env.After(e, 3*time.Second, func() { spin.Reset(0) })
	}, "fault 1s kill a for=1s\n")
	line := r.timeline()
	if r.dropped == 0 || len(line.At) > 2*maxEvents {
		t.Errorf("kept %d of %d steps", len(line.At), r.Result.Events)
	}
	if len(line.Faults) != 1 || len(line.Periods[0]) != 3 || line.Step[line.Failure] != r.Result.Failure.Step || line.Parent[len(line.At)-1] == none {
		t.Errorf("faults %v, periods %v, failure at step %d", line.Faults, line.Periods, line.Step[line.Failure])
	}
}

func TestPlotOfManyOperationsStaysSmall(t *testing.T) {
	live := Live{Result: check.Result{Verdict: check.Valid}}
	for i := range 200_000 {
		call := time.Duration(i) * time.Millisecond
		live.Ops = append(live.Ops, check.Span{Call: call, Return: call + time.Duration(1+i%7)*time.Millisecond, Outcome: check.OK})
	}
	var page strings.Builder
	if err := live.Write(&page); err != nil || page.Len() > 100<<10 || !strings.Contains(page.String(), "200,000 ok") {
		t.Errorf("%d bytes, error %v", page.Len(), err)
	}
}

func TestServeAnswersOnlyLoopbackNames(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Serve(ctx, l, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	for host, want := range map[string]int{l.Addr().String(): http.StatusOK, "localhost:1": http.StatusOK, "[::1]": http.StatusOK, "pages.example": http.StatusForbidden} {
		request, _ := http.NewRequest(http.MethodGet, "http://"+l.Addr().String(), nil)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: status %d, want %d", host, response.StatusCode, want)
		}
	}
	if stop(); <-ended != nil {
		t.Error("stopping is an error")
	}
}
