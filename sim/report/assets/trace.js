"use strict";
// The trace, and what follows from it. Events are known by their index.

const data = JSON.parse(document.getElementById("data").textContent);
const { step, at, lane, parent, lanes, periods, faults } = data;
const total = step.length;
const kindOf = (i) => data.strings[data.kind[i]];
const textOf = (i) => data.strings[data.text[i]];
const isStep = (i) => i === 0 || step[i] !== step[i - 1];
const isMessage = (i) => kindOf(i) === "message" || kindOf(i) === "datagram";
const clamp = (v, low, high) => Math.max(low, Math.min(high, v));

// countBelow is the number of values in a sorted list that are less than v.
function countBelow(list, v) {
  let low = 0, high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle] < v) low = middle + 1; else high = middle;
  }
  return low;
}

const indexOfStep = (s) => Math.min(total - 1, countBelow(step, s));
const endOfStep = (i) => countBelow(step, step[i] + 1);

function seconds(ns, digits = 6) {
  return (ns / 1e9).toFixed(digits) + " s";
}

function describe(i) {
  const text = textOf(i), from = parent[i] >= 0 && lane[parent[i]] >= 0 ? " from " + lanes[lane[parent[i]]] : "";
  if (isMessage(i)) return "receives " + (text || kindOf(i)) + from;
  const plain = { timer: "a timer fires", "turn-end": "ends its turn", boot: "starts", offload: "offloaded work is done", call: "is called", control: lane[i] < 0 ? "the test acts" : "is driven by the test" };
  if (plain[kindOf(i)] && !text) return plain[kindOf(i)];
  return text.startsWith(kindOf(i)) ? text : (kindOf(i) + " " + text).trim();
}

// A note is worth a line in the log, and a step only if it has notes.
const notes = [];
for (let i = 0; i < total; i++) if (data.note[i]) notes.push(i);
const notesOf = (i) => notes.slice(countBelow(notes, i), countBelow(notes, endOfStep(i)));

// A telling step is worth a number in a chain. The others only pass work along
// within a process.
const plumbing = new Set(["turn-end", "call", "offload", "disk", "writable"]);
const isTelling = (i) => !plumbing.has(kindOf(i)) || lane[parent[i]] !== lane[i] ||
  notesOf(i).some((note) => lane[note] === lane[i] && kindOf(note) !== "state");

// chainTo is the last telling steps that caused one another up to i, oldest
// first. It stops at a timer that another one set, and at the test's own steps,
// since those go back for ever.
function chainTo(i) {
  const longest = 10, chain = [i];
  for (let p = parent[i]; p >= 0 && chain.length < longest; p = parent[p]) {
    if (kindOf(p) === "timer" && kindOf(chain.at(-1)) === "timer" && notesOf(p).length === 0) break;
    if (isTelling(p)) chain.push(p);
    if (kindOf(p) === "control") break;
  }
  return chain.reverse();
}

// Activity comes in bursts that are far shorter than the gaps between them, so
// by default the axis gives a gap room only for its logarithm.
const squeezed = new Float64Array(total);
for (let i = 1; i < total; i++) {
  squeezed[i] = squeezed[i - 1] + (isStep(i) ? 1 : 0) + 1.5 * Math.log10(1 + (at[i] - at[i - 1]) / 2e4);
}

const roleColours = new Map([["leader", "#9fdcb4"], ["follower", "#d3e2f8"], ["candidate", "#fbe38e"], ["", "#eceff4"]]);
function colourOf(period) {
  const spare = ["#e3d6f5", "#c8ecec", "#f7d9e6", "#e4e8c5", "#f3dfca"];
  if (period.down) return "#596273";
  if (!roleColours.has(period.role)) roleColours.set(period.role, spare[roleColours.size % spare.length]);
  return roleColours.get(period.role);
}
const labelOf = (period) => period.down ? "down: " + period.role : period.role + (period.term ? " · term " + period.term : "");

// view is what the page shows: a range of the axis, and a chosen step.
const view = { axis: squeezed, from: 0, to: 1, chosen: 0, chain: [] };
