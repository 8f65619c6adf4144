// The page of a profile: a flame graph above a table of functions.

function readPaths() {
  const paths = new Tree(1 + data.paths.length / 3);
  const next = [0, 0]; // at each depth, where the next span starts
  paths.routine[0] = -1;
  paths.length[0] = data.total;
  for (let span = 1, at = 0; span < paths.count; span++, at += 3) {
    const depth = paths.depth[span] = data.paths[at + 1];
    paths.routine[span] = data.paths[at];
    paths.start[span] = next[depth + 1] = next[depth];
    next[depth] += paths.length[span] = data.paths[at + 2];
  }
  paths.link();
  return paths;
}

const tree = readPaths();
const label = span => functions[tree.routine[span]]?.name ?? "all";
const present = functions.filter(one => one.total || one.calls);
let order = "self";
let listed = [];

function makeRow(row) {
  const one = listed[row];
  const made = element("div", "row",
    element("span", "number", percent(one.self)), element("span", "number faint", weight(one.self)),
    element("span", "number", percent(one.total)), element("span", "number faint", weight(one.total)),
    data.hasCalls ? element("span", "number", grouped(one.calls)) : "", shareBar(one[order] / (listed[0][order] || 1)),
    swatch(one.colour), element("span", "name", one.name), element("span", "wide"),
    element("span", "faint", one.module));
  made.addEventListener("click", () => {
    byId("search").value = `${one.module}\`${one.name}`;
    byId("search").dispatchEvent(new Event("input"));
  });
  return made;
}

function heading(text, key) {
  const made = element("span", key === order ? "number sorts sorted" : "number sorts", text);
  made.addEventListener("click", () => {
    order = key;
    listFunctions();
  });
  return made;
}

function listFunctions() {
  listed = present.filter(one => one.matches || !search.isOn).sort((first, second) => second[order] - first[order]);
  byId("columns").replaceChildren(heading("Self", "self"), element("span", "number"), heading("Total", "total"),
    element("span", "number"), data.hasCalls ? heading("Calls", "calls") : "", element("span", "share"),
    element("span", "wide", "Function"));
  list.setCount(listed.length);
}

let matches = [];

function showMatches() {
  const found = tree.findMatches();
  matches = found.spans.sort((first, second) => tree.length[second] - tree.length[first]);
  byId("found").textContent = search.isOn ? `${percent(found.length)} in ${counted(matches.length, "frame")}` : "";
  chart.selected = -1;
  chart.draw();
  listFunctions();
}

function stepThroughMatches(direction) {
  if (!matches.length)
    return;
  chart.selected = matches.at((matches.indexOf(chart.selected) + direction) % matches.length);
  chart.zoomTo(chart.selected);
}

chooseColours([22, 44, 4, 68, 330, 120, 34, 280], 200);
describePage([weightWithUnit(data.total), counted(present.length, "function")]);
const list = new List(makeRow);
const chart = new Chart(tree, {
  rises: true,
  label,
  chosen: span => chart.zoomTo(span),
  viewed: (from, to) => `Click to zoom · showing ${percent(to - from)}`,
  describe: span => `${label(span)}\n${functions[tree.routine[span]]?.module ?? ""}\n` +
    `${weightWithUnit(tree.length[span])} (${percent(tree.length[span])}), self ${weight(tree.self[span])}`,
});
listFunctions();
search.start(showMatches, stepThroughMatches);
