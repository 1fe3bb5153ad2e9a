// The tables below the timeline. Text goes in through textContent alone.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children);
  return e;
}

function stepRow(i, ...cells) {
  const row = element("tr", step[i] === step[view.chosen] ? "chosen" : "", ...cells);
  row.dataset.step = step[i];
  return row;
}

const nameOf = (i) => lanes[lane[i]] ?? "";
const noteText = (i) => kindOf(i) === "log" ? textOf(i) : kindOf(i) + ": " + textOf(i).split("\n", 1)[0];

function showChain() {
  byId("chain").style.setProperty("--tone", chainColour());
  byId("chain-title").textContent = "What led to " + (chainIsCause() ? "the violation" : "step " + step[view.chain.at(-1)]);
  byId("chain").replaceChildren(...view.chain.map((i, n) => stepRow(i,
    element("td", "tight", element("span", "badge", n + 1)),
    element("td", "tight soft number", seconds(at[i])),
    element("td", "tight", element("b", "", nameOf(i))),
    element("td", "", describe(i), ...notesOf(i).filter((note) => note !== i && lane[note] === lane[i] && textOf(note)).slice(-4).map((note) => element("div", "mono soft", noteText(note)))))));
}

// Each process's notes, and those that give its state.
const notesByLane = lanes.map(() => []), statesByLane = lanes.map(() => []);
for (const i of notes) (kindOf(i) === "state" ? statesByLane : notesByLane)[lane[i]]?.push(i);
const logOfAll = notes.filter((i) => kindOf(i) !== "state");

function showStates() {
  const i = view.chosen, end = endOfStep(i);
  byId("state-title").textContent = `After step ${step[i]}, at ${seconds(at[i])}`;
  byId("event").textContent = (nameOf(i) + " " + describe(i)).trim();
  byId("states").replaceChildren(...lanes.map((name, l) => {
    const period = periods[l].findLast((p) => p.from < end), state = statesByLane[l][countBelow(statesByLane[l], end) - 1];
    const role = element("span", "role", period ? labelOf(period) || "up" : "not started");
    if (period) Object.assign(role.style, { background: colourOf(period), color: period.down ? "#fff" : "" });
    const detail = period && !period.down && state >= period.from ? textOf(state) : "";
    const suffers = faults.filter((f) => f.from < end && f.to >= end && f.lanes.includes(l)).map((f) => element("div", "soft", "fault: " + f.text));
    return element("tr", "", element("td", "tight", element("b", "", name)), element("td", "tight", role), element("td", "mono", detail, ...suffers));
  }));
}

function showLog() {
  const shown = 200, list = notesByLane[byId("log-of").value] ?? logOfAll, end = countBelow(list, endOfStep(view.chosen));
  const rows = list.slice(Math.max(0, end - shown), end).reverse().map((i) => stepRow(i,
    element("td", "tight soft number", seconds(at[i])), element("td", "tight", element("b", "", nameOf(i))), element("td", "mono", noteText(i))));
  byId("log").replaceChildren(...rows.length ? rows : [element("tr", "", element("td", "soft", "Nothing yet."))]);
}

function showPanels() {
  byId("step").value = step[view.chosen];
  showChain();
  showStates();
  showLog();
}
