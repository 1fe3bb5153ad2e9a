// Moving about.

let frameRequested = false;
function repaint() {
  if (frameRequested) return;
  frameRequested = true;
  requestAnimationFrame(() => { frameRequested = false; paint(); });
}

const leastSpan = () => view.axis === squeezed ? 24 : 1e4;

function show(from, to) {
  const whole = Math.max(view.axis[total - 1], leastSpan()), span = clamp(to - from, leastSpan(), whole * 1.2);
  view.from = clamp((from + to - span) / 2, -0.15 * span, whole - 0.8 * span);
  view.to = view.from + span;
  repaint();
}

function frame(first, last) {
  const span = Math.max(view.axis[last] - view.axis[first], leastSpan());
  show(view.axis[last] - 1.14 * span, view.axis[last] + 0.05 * span);
}

function centre(i) {
  const half = (view.to - view.from) / 2;
  show(view.axis[i] - half, view.axis[i] + half);
}

function zoom(factor, around = clamp(view.axis[view.chosen], view.from, view.to)) {
  factor = Math.max(factor, leastSpan() / (view.to - view.from));
  show(around - (around - view.from) * factor, around + (view.to - around) * factor);
}

// choose selects a step. Unless it is on the chain in view, it gets its own.
function choose(i) {
  view.chosen = i = indexOfStep(step[clamp(i, 0, total - 1)]);
  if (!view.chain.includes(i)) view.chain = chainTo(i);
  if (view.axis[i] < view.from || view.axis[i] > view.to) centre(i);
  showPanels();
  repaint();
}

function openOn(i) {
  view.chain = [];
  choose(i);
  const near = 200; // events; a wider view would crowd the chain
  const context = [...data.witness, ...faults].map(({ from }) => from).concat(data.noReturn).filter((from) => from >= 0 && from > i - near);
  frame(Math.min(view.chain[0], Math.max(0, i - 30), ...context), i);
}

const showWhole = () => show(-0.01 * view.axis[total - 1], 1.02 * view.axis[total - 1]);

// stepNear is the step closest to the pointer in the lane under it, or -1.
function stepNear({ offsetX, offsetY }, reach) {
  const l = Math.floor((offsetY - lanesTop) / laneHeight), target = axisAt(offsetX);
  let best = -1;
  for (let i = countBelow(view.axis, axisAt(offsetX - reach)), limit = axisAt(offsetX + reach); l >= 0 && view.axis[i] <= limit; i++) {
    if (lane[i] === l && (best < 0 || Math.abs(view.axis[i] - target) < Math.abs(view.axis[best] - target))) best = i;
  }
  return best;
}

function tipFor(event) {
  const row = Math.floor((event.offsetY - rulerHeight) / faultHeight), i = stepNear(event, 8);
  const fault = faults.find((f) => f.row === row && xOf(f.from) - 4 <= event.offsetX && (f.to >= total || event.offsetX <= xOf(f.to) + 4));
  if (fault) return `${fault.text}\nfrom ${seconds(at[fault.from])}` + (fault.to < total ? ` to ${seconds(at[fault.to])}` : "");
  if (i < 0) return "";
  return [`step ${step[i]}, ${seconds(at[i])}`, nameOf(i) + " " + describe(i), ...notesOf(i).filter((n) => n !== i).slice(0, 6).map(noteText)].join("\n");
}

let drag = null;
timeline.onpointerdown = (event) => {
  drag = { x: event.clientX, from: view.from, to: view.to, moved: false };
  timeline.setPointerCapture(event.pointerId);
};
timeline.onpointermove = (event) => {
  const tip = byId("tip");
  tip.textContent = drag ? "" : tipFor(event);
  tip.hidden = !tip.textContent;
  Object.assign(tip.style, { left: clamp(event.clientX + 12, 0, innerWidth - 400) + "px", top: event.clientY + 16 + "px" });
  if (!drag || !(drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) return;
  const shift = (drag.x - event.clientX) / plotWidth() * (drag.to - drag.from);
  show(drag.from + shift, drag.to + shift);
};
timeline.onpointerup = (event) => {
  if (drag && !drag.moved) {
    const i = stepNear(event, 12);
    choose(i >= 0 ? i : countBelow(view.axis, axisAt(event.offsetX)) - 1);
  }
  drag = null;
};
timeline.onpointerleave = timeline.onpointercancel = () => { byId("tip").hidden = true; drag = null; };
timeline.addEventListener("wheel", (event) => {
  event.preventDefault();
  const shift = event.deltaX / plotWidth() * (view.to - view.from);
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) show(view.from + shift, view.to + shift);
  else zoom(Math.exp(clamp(event.deltaY, -200, 200) / 300), axisAt(event.offsetX));
}, { passive: false });
overview.onpointerdown = overview.onpointermove = (event) => {
  if (event.buttons) centre(Math.min(total - 1, countBelow(at, (event.offsetX - gutter) / plotWidth() * at[total - 1])));
};

const actions = {
  cause: () => openOn(data.failure),
  "no-return": () => openOn(data.noReturn),
  whole: showWhole,
  "zoom-in": () => zoom(1 / 2),
  "zoom-out": () => zoom(2),
  previous: () => choose(view.chosen - 1),
  next: () => choose(endOfStep(view.chosen)),
};
for (const [id, action] of Object.entries(actions)) byId(id)?.addEventListener("click", action);
timeline.onkeydown = (event) => {
  const action = actions[{ ArrowLeft: "previous", ArrowRight: "next", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" }[event.key]];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
byId("step").onchange = ({ target }) => choose(indexOfStep(Number(target.value)));
byId("true-scale").onchange = ({ target }) => {
  const [first, last] = [view.from, view.to].map((v) => Math.min(total - 1, countBelow(view.axis, v)));
  view.axis = target.checked ? at : squeezed;
  frame(first, last);
};
byId("log-of").append(new Option("all processes", -1), ...lanes.map((name, l) => new Option(name, l)));
byId("log-of").onchange = showLog;
addEventListener("click", ({ target }) => {
  const row = target.closest("tr[data-step]");
  if (row) choose(indexOfStep(Number(row.dataset.step)));
});
addEventListener("resize", repaint);

if (data.failure >= 0) {
  openOn(data.failure);
} else {
  choose(total - 1);
  showWhole();
}
