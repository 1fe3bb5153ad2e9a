// Drawing the two canvases.

const timeline = document.getElementById("timeline"), overview = document.getElementById("overview");
const font = "system-ui, sans-serif", red = "#c62839", ink = "#1c2330", soft = "#5d6779", blue = "#1f5fc4", purple = "#7a3fc0";
const laneHeight = lanes.length > 9 ? 38 : 50, bandHeight = 18, faultHeight = 20, rulerHeight = 24;
const gutter = 16 + 8.5 * clamp(Math.max(...lanes.map((name) => name.length)), 6, 20);
const crowded = 1500; // steps in view, past which single messages are not drawn

// The rows for faults above the lanes: as many as are ever in force at once.
const faultRowEnds = [];
for (const fault of faults) {
  fault.row = faultRowEnds.findIndex((end) => end < fault.from);
  if (fault.row < 0) fault.row = faultRowEnds.length;
  faultRowEnds[fault.row] = fault.to;
}
const lanesTop = rulerHeight + faultRowEnds.length * faultHeight + 6;
const lanesBottom = lanesTop + lanes.length * laneHeight;
const yOf = (l) => lanesTop + (l + 0.5) * laneHeight;
const chainIsCause = () => step[view.chain.at(-1)] === step[data.failure];
const chainColour = () => chainIsCause() ? red : blue;
const plotWidth = () => timeline.clientWidth - gutter;
const xOf = (i) => gutter + (view.axis[i] - view.from) / (view.to - view.from) * plotWidth();
const axisAt = (x) => view.from + (x - gutter) / plotWidth() * (view.to - view.from);

function begin(canvas, height) {
  canvas.style.height = height + "px";
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const c = canvas.getContext("2d");
  c.scale(devicePixelRatio, devicePixelRatio);
  c.font = "12px " + font;
  c.textBaseline = "middle";
  return c;
}

function box(c, colour, x, y, width, height) {
  c.fillStyle = colour;
  c.fillRect(x, y, width, height);
}

// write draws as much of a text as fits, or nothing if that is too little.
function write(c, colour, text, x, y, room = Infinity) {
  if (room < 28) return;
  const width = c.measureText(text).width;
  c.fillStyle = colour;
  c.fillText(width <= room ? text : text.slice(0, Math.floor(text.length * room / width) - 2) + "…", x, y);
}

function arrow(c, x0, y0, x1, y1, head) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  c.moveTo(x0, y0);
  c.lineTo(x1, y1);
  for (const side of [-0.4, 0.4]) {
    c.moveTo(x1, y1);
    c.lineTo(x1 - head * Math.cos(angle + side), y1 - head * Math.sin(angle + side));
  }
}

// A Painter draws one frame of the timeline.
class Painter {
  constructor() {
    this.c = begin(timeline, lanesBottom + 24);
    this.width = timeline.clientWidth;
    this.first = countBelow(view.axis, view.from);
    this.end = countBelow(view.axis, view.to);
    this.scale = (this.width - gutter) / (view.to - view.from);
    this.taken = []; // the labels' rectangles
  }

  x(i) { return gutter + (view.axis[i] - view.from) * this.scale; }

  // span clips a range of events to the plot. The last one runs to the edge.
  span(from, to) {
    const left = Math.max(gutter, this.x(from)), right = to >= total ? this.width : Math.min(this.width, this.x(to));
    return right < left ? null : [left, Math.max(2, right - left)];
  }

  // claim reserves a rectangle for a label, unless another one has part of it.
  claim(x, y, width, height) {
    const free = x >= gutter && x + width <= this.width &&
      this.taken.every((r) => x + width < r[0] || x > r[0] + r[2] || y + height < r[1] || y > r[1] + r[3]);
    if (free) this.taken.push([x, y, width, height]);
    return free;
  }

  label(colour, text, x, y) {
    if (text.length > 44) text = text.slice(0, 43) + "…";
    const width = this.c.measureText(text).width + 6;
    if (!this.claim(x - width / 2, y - 7, width, 14)) return false;
    box(this.c, "#ffffffe6", x - width / 2, y - 7, width, 14);
    write(this.c, colour, text, x - width / 2 + 3, y);
    return true;
  }

  ruler() {
    const { c } = this, shown = at[Math.min(total - 1, this.end)] - at[Math.min(total - 1, this.first)];
    const digits = shown > 1e10 ? 1 : shown > 2e8 ? 3 : 6;
    for (let x = gutter, last = -Infinity; x < this.width - 80; x += 130) {
      const i = countBelow(view.axis, axisAt(x));
      if (i >= this.end) break;
      if (this.x(i) - last < 90) continue;
      last = this.x(i);
      box(c, "#e9ecf1", last, 4, 1, lanesBottom - 4);
      write(c, soft, seconds(at[i], digits), last + 4, 11);
    }
  }

  faults() {
    for (const fault of faults) {
      const span = this.span(fault.from, fault.to);
      if (!span) continue;
      const [x, width] = span, y = rulerHeight + fault.row * faultHeight;
      for (const l of fault.lanes) box(this.c, "#f0a03026", x, yOf(l) - laneHeight / 2, width, laneHeight);
      box(this.c, "#f8cf8a", x, y, width, faultHeight - 3);
      const next = faults.find((other) => other.row === fault.row && other.from > fault.from);
      write(this.c, "#6b3d00", fault.text, x + 5, y + 9, Math.min(this.width, next ? this.x(next.from) : Infinity) - x - 8);
    }
  }

  periods() {
    periods.forEach((list, l) => list.forEach((period, p) => {
      const span = this.span(period.from, list[p + 1]?.from ?? total);
      if (!span) return;
      const [x, width] = span, text = labelOf(period);
      box(this.c, colourOf(period), x, yOf(l) - bandHeight / 2, width - 1, bandHeight);
      if (text && width > 36) this.captions.push([period.down ? "#fff" : ink, text, x + 5, yOf(l), width - 8]);
    }));
  }

  // activity draws every step as a tick, each sync as a bar from its start to
  // its end, and each message as an arrow from its sending to its arrival.
  activity() {
    const { c } = this, detailed = this.end - this.first < crowded, lastTick = lanes.map(() => -1);
    c.fillStyle = "#9aa3b3";
    for (let i = this.first; i < this.end; i++) {
      const x = Math.round(this.x(i));
      if (lane[i] < 0 || x === lastTick[lane[i]]) continue;
      lastTick[lane[i]] = x;
      c.fillRect(x, yOf(lane[i]) - bandHeight / 2 - 3, 1, 3);
    }
    if (!detailed) return;
    c.beginPath();
    for (let i = this.first; i < total; i++) {
      const p = parent[i];
      if (p < 0 || p >= this.end || lane[i] < 0 || lane[p] < 0 || p < this.first && i >= this.end && isMessage(i)) continue;
      if (kindOf(i) === "sync") {
        const [x, width] = this.span(p, i) ?? [0, 0], y = yOf(lane[i]) + bandHeight / 2 + 1;
        box(c, "#0e8585", x, y, width, 3);
        if (width > 40) this.labels.push(["#0b6e6e", "fsync", [[x + width / 2, y + 11]]]);
      } else if (isMessage(i) && lane[p] !== lane[i]) {
        const line = this.flight(p, i);
        arrow(c, ...line, 5);
        if (this.end - this.first < 160 && !view.chain.includes(i)) this.labels.push([soft, textOf(i), along(line)]);
      }
    }
    c.strokeStyle = this.end - this.first < 300 ? "#7f8aa088" : "#7f8aa040";
    c.stroke();
  }

  // witness underlines the operations that the checker objects to.
  witness() {
    for (const op of data.witness) {
      const span = this.span(op.from, op.to), y = yOf(op.lanes[0]) + bandHeight / 2 + 1;
      if (!span) continue;
      box(this.c, red, span[0], y, span[1], 3);
      this.labels.unshift([red, op.text, [0, -70, 70, -140].map((shift) => [span[0] + span[1] / 2 + shift, y + 11])]);
    }
  }

  flight(from, to) {
    const edge = Math.sign(lane[to] - lane[from]) * bandHeight / 2;
    return [this.x(from), yOf(lane[from]) + edge, this.x(to), yOf(lane[to]) - edge];
  }

  chain() {
    const { c } = this, links = view.chain.filter((i) => lane[i] >= 0), labels = [], colour = chainColour();
    c.beginPath();
    for (let i = links.at(-1); i > links[0] && lane[parent[i]] >= 0; i = parent[i]) {
      const line = this.flight(parent[i], i);
      arrow(c, ...line, lane[parent[i]] === lane[i] ? 0 : 9);
      if (isMessage(i)) labels.push([colour, textOf(i), along(line)]);
    }
    c.strokeStyle = colour;
    c.lineWidth = 2;
    c.stroke();
    c.textAlign = "center";
    c.font = "bold 10px " + font;
    for (const i of links) {
      c.beginPath();
      c.arc(this.x(i), yOf(lane[i]), 8.5, 0, 2 * Math.PI);
      c.fillStyle = colour;
      c.fill();
      write(c, "#fff", String(view.chain.indexOf(i) + 1), this.x(i), yOf(lane[i]) + 0.5);
      this.taken.push([this.x(i) - 8, yOf(lane[i]) - 8, 16, 16]);
    }
    c.textAlign = "left";
    this.labels.unshift(...labels);
  }

  // marker draws a line through all lanes, or says on which side it is.
  marker(i, colour, text) {
    const { c } = this, x = this.x(i);
    if (x < gutter) text = "← " + text + ", at " + seconds(at[i], 3);
    else if (x > this.width) text += " →";
    else box(c, colour, x - 0.75, rulerHeight - 4, 1.5, lanesBottom - rulerHeight + 8);
    const width = c.measureText(text).width + 12;
    const left = [x - width / 2, x - width, x, x - 2 * width, x + width].map((v) => clamp(v, gutter, this.width - width))
      .find((v) => this.claim(v, lanesBottom + 4, width, 18));
    if (left === undefined) return;
    box(c, colour, left, lanesBottom + 4, width, 18);
    write(c, "#fff", text, left + 6, lanesBottom + 13.5);
  }

  paint() {
    const { c } = this;
    this.captions = [];
    this.labels = [];
    this.ruler();
    this.faults();
    this.periods();
    this.activity();
    for (const caption of this.captions) write(c, ...caption);
    if (data.failure >= 0) this.marker(data.failure, red, "violation");
    if (data.noReturn >= 0) this.marker(data.noReturn, purple, "point of no return");
    if (step[view.chosen] !== step[data.failure]) this.marker(view.chosen, blue, "step " + step[view.chosen]);
    this.chain();
    this.witness();
    c.font = "11px " + font;
    for (const [colour, text, places] of this.labels) if (text) places.some(([x, y]) => this.label(colour, text, x, y));
    c.font = "600 12px " + font;
    box(c, "#fff", 0, 0, gutter, lanesBottom + 24);
    lanes.forEach((name, l) => write(c, ink, name, 0, yOf(l), gutter - 6));
    if (faults.length) write(c, "#8a5200", "faults", 0, rulerHeight + 9);
  }
}

// along gives places for an arrow's label: between the lanes that it crosses.
function along([x0, y0, x1, y1]) {
  const places = [], first = (laneHeight - bandHeight) / 2;
  for (let d = first; d < Math.abs(y1 - y0); d += laneHeight) {
    const share = d / Math.abs(y1 - y0);
    places.push([x0 + share * (x1 - x0), y0 + share * (y1 - y0)]);
  }
  return places;
}

// The overview is the whole run with time to scale.
function paintOverview() {
  const row = clamp(Math.floor(36 / lanes.length), 2, 6), height = 8 + row * lanes.length, c = begin(overview, height);
  const width = plotWidth(), x = (i) => gutter + (i >= total ? 1 : at[i] / (at[total - 1] || 1)) * (width - 2);
  const bar = (colour, from, to, y, h) => box(c, colour, x(from), y, Math.max(1.5, x(to) - x(from)), h);
  for (const fault of faults) bar("#f0a030", fault.from, fault.to, 2, 3);
  periods.forEach((list, l) => list.forEach((period, p) => bar(colourOf(period), period.from, list[p + 1]?.from ?? total, 6 + l * row, row - 1)));
  if (data.noReturn >= 0) bar(purple, data.noReturn, data.noReturn, 0, height);
  const left = x(countBelow(view.axis, view.from)), right = x(countBelow(view.axis, view.to));
  c.strokeStyle = blue;
  c.lineWidth = 1.5;
  c.strokeRect(Math.min(left, gutter + width - 7), 1, Math.max(5, right - left), height - 2);
  write(c, soft, "all " + seconds(at[total - 1], 1), 0, height / 2, gutter);
}

function paint() {
  new Painter().paint();
  paintOverview();
}
