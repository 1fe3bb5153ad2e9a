package browsertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/report"
)

func (p tab) expectNoMarkup() {
	p.t.Helper()
	if eval[bool](p, `document.title === "taken" || document.querySelector("img") !== null`) {
		p.t.Error("a text was taken for HTML")
	}
}

// pointAt returns where on the screen the timeline has an event.
func (p tab) pointAt(event string) (x, y float64) {
	point := eval[[2]float64](p, fmt.Sprintf(`{ const r = timeline.getBoundingClientRect(), i = %s; [r.x + xOf(i), r.y + yOf(lane[i])] }`, event))
	return point[0], point[1]
}

func TestRunOpensOnTheCause(t *testing.T) {
	traced := staleRead(t, 3)
	traced.Replay, traced.NoReturn = "seqsim run --plan "+markup, traced.Result.Events-12
	page := openWritten(t, traced.Write)
	page.screenshot("run")

	page.expect("header", "linearizable", "No order of the operations", traced.Replay, "certain after")
	page.expect("#chain", "op: read", "backup", "receives value 3 from backup")
	page.expect("#states", "leader · term 1", "value=4", "value=3", "fault: partition backup")
	page.expect("#log", "stored </script>")
	page.expect(".anomaly", "= 4", "→ 3")
	const barsFitTheirText = `{
		const picture = porcupine.contentDocument, bars = [...picture.querySelectorAll(".history-rect")];
		for (const target of picture.querySelectorAll(".target-rect")) {
			for (const type of ["mouseover", "mousemove"]) target.dispatchEvent(new MouseEvent(type));
		}
		bars.length > 2 && bars[0].getBBox().width > 200 && picture.querySelector("img") === null
	}`
	if !eval[bool](page, barsFitTheirText) {
		t.Error("Porcupine's picture is missing or garbled")
	}
	page.expectNoMarkup()
	if !eval[bool](page, `view.chain.every((i) => xOf(i) >= gutter && xOf(i) <= timeline.clientWidth)`) {
		t.Error("some of the causal chain is out of view")
	}
	const redPixels = `{
		const { data } = timeline.getContext("2d").getImageData(0, 0, timeline.width, timeline.height);
		data.filter((v, i) => i % 4 === 0 && v === 0xc6 && data[i + 1] === 0x28).length
	}`
	if n := eval[int](page, redPixels); n < 500 {
		t.Errorf("the chain is not drawn: %d red pixels", n)
	}
}

func TestMovingAboutARun(t *testing.T) {
	traced := staleRead(t, 3)
	traced.NoReturn = traced.Result.Events - 12
	page := openWritten(t, traced.Write)

	page.click("#whole")
	whole := eval[float64](page, `view.to - view.from`)
	x, y := page.pointAt(`step.findIndex((_, i) => kindOf(i) === "sync")`)
	page.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	page.expect("#tip", "primary", "sync")
	page.do(chromedp.MouseClickXY(x, y))
	page.expect("#states", "value=1", "value=0")
	page.screenshot("run-whole")

	chosen := eval[int](page, `step[view.chosen]`)
	page.do(chromedp.KeyEvent(kb.ArrowRight))
	page.expect("#state-title", fmt.Sprintf("step %d,", chosen+1))
	page.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseWheel, x, y, func(e *input.DispatchMouseEventParams) { e.DeltaX, e.DeltaY = 1, -200 }))
	run(page, chromedp.Poll[bool](fmt.Sprint("view.to - view.from < ", whole)))

	before := eval[float64](page, `view.from`)
	page.do(chromedp.DragAndDropXY(800, y, 600, y))
	if after := eval[float64](page, `view.from`); after <= before {
		t.Errorf("dragging to the left moved the view from %v to %v", before, after)
	}

	page.click("#true-scale")
	page.click("#no-return")
	page.expect("#state-title", fmt.Sprintf("step %d,", traced.NoReturn))
	page.click("#cause")
	page.expect("#chain-title", "the violation")
	page.click("#chain tr")
	page.expect("#chain .chosen", "op: read")
}

func TestRunOfOver100000Events(t *testing.T) {
	page := openWritten(t, staleRead(t, 8000).Write)
	if n := eval[int](page, `total`); n < 100_000 {
		t.Fatalf("only %d events", n)
	}
	page.expect("#chain", "op: read")
	page.click("#whole")
	page.screenshot("run-large")

	// What a frame draws must depend on the screen, not on the length of the run.
	const strokes = `{
		let n = 0;
		const proto = CanvasRenderingContext2D.prototype;
		for (const name of ["fillRect", "lineTo", "fillText"]) {
			const draw = proto[name];
			proto[name] = function (...args) { n++; draw.apply(this, args); };
		}
		paint();
		n + document.querySelectorAll("*").length
	}`
	if n := eval[int](page, strokes); n > 10_000 {
		t.Errorf("the whole run takes %d strokes and elements", n)
	}
	page.do(chromedp.SetValue(chromedp.CSS("#step"), "40000"))
	page.expect("#state-title", "step 40000,")
}

func TestExplorationPage(t *testing.T) {
	page := openWritten(t, report.Exploration(&explore.Summary{
		System: "store", Runs: 10000, Failed: 3, Faults: explore.Counts{"kill": 12345, "pause": 40, "wipe": 0},
		Failures: []*explore.Failure{{
			Failure: sim.Failure{Invariant: "durable", Message: markup}, Count: 3, Replay: "seqsim run --seed 7", Report: "javascript:alert(1)",
		}},
	}))
	page.screenshot("exploration")
	page.expect("header", "3 of 10,000 runs failed")
	page.expect(".failure", "durable", markup, "seqsim run --seed 7")
	page.expect(".flow", "2 of 3 reached", "12,345")
	page.expect(".never", "wipe", "never")
	page.expectNoMarkup()
	if eval[string](page, `document.querySelector(".failure a").protocol`) == "javascript:" {
		t.Error("a link runs a script")
	}
}

func TestLivePageShowsLatencyAndCycle(t *testing.T) {
	var h check.History[check.Txn]
	for i, txn := range []check.Txn{
		{{Kind: check.Read, Key: "x"}, {Kind: check.Push, Key: markup, Element: 1}},
		{{Kind: check.Read, Key: markup}, {Kind: check.Push, Key: "x", Element: 1}},
	} {
		h.End(h.Begin(i, time.Duration(i)*time.Second, txn), 1100*time.Millisecond, check.OK, txn)
	}
	page := openWritten(t, (&report.Live{
		Title: "append", Result: check.Append(h), Ops: h.Spans(),
		Faults: []report.Band{{From: time.Second / 4, To: time.Second / 2, Name: "partition", Text: markup}},
	}).Write)
	page.screenshot("live")
	page.expect("header", "append: invalid", "no serial order")
	page.expect(".cycle", "op 0 read x without the 1 that op 1 appended")
	page.expectNoMarkup()
	if !eval[bool](page, `document.querySelector(".band").getBBox().width > 100 && document.querySelector(".dots").getBBox().width > 1000`) {
		t.Error("the plot lacks the fault's band or the operations")
	}
}
