// The page of a flow: a timeline above a call tree. Each thread and coroutine is a span too, around its calls.

const tree = new Tree(data.threads.reduce((sum, thread) => sum + 1 + thread.calls.length / 4, 0));
const notes = new Map(); // by span: a thread's name, a system call's result, or how a call ended
const busy = new Map(); // by a thread's span: the time of its outermost calls
const suspended = new Map(); // by span: for how much of its length its stack was not running

function readThreads() {
  let span = 0;
  for (const {name, calls, notes: written, suspended: waits} of data.threads) {
    const head = span++;
    for (let at = 0; at < written.length; at += 2)
      notes.set(span + written[at], written[at + 1]);
    for (let at = 0; at < waits.length; at += 2)
      suspended.set(span + waits[at], waits[at + 1]);
    let end = 0;
    for (let at = 0, start = 0; at < calls.length; at += 4, span++) {
      tree.routine[span] = calls[at];
      tree.depth[span] = calls[at + 1] + 1;
      tree.start[span] = start += calls[at + 2];
      tree.length[span] = calls[at + 3];
      end = Math.max(end, start + calls[at + 3]);
    }
    notes.set(head, name);
    tree.routine[head] = -1;
    tree.start[head] = calls[2];
    tree.length[head] = end - calls[2];
  }
  tree.link();
  for (let head = 0; head < tree.count; head = tree.end[head])
    busy.set(head, tree.length[head] - tree.self[head]);
  for (const [span, time] of suspended) {
    tree.self[span] -= time;
    tree.self[tree.parent[span]] += time;
  }
}

// Calls with the same shape are of one function, end alike, and lead to calls of the same shapes.
function findShapes() {
  const shapes = new Int32Array(tree.count);
  const mix = (hash, value) => Math.imul((hash << 13 | hash >>> 19) ^ value, 0x9e3779b1);
  const endings = new Map();
  for (const [span, note] of notes)
    if (typeof note === "string")
      shapes[span] = endings.get(note) ?? endings.set(note, endings.size + 1).size;
  for (let span = tree.count; span--;) {
    shapes[span] = mix(mix(mix(1, shapes[span]), tree.routine[span]), tree.end[span] - span);
    for (let child = span + 1; child < tree.end[span]; child = tree.end[child])
      shapes[span] = mix(shapes[span], shapes[child]);
  }
  return shapes;
}

readThreads();
const shapes = findShapes();
const isOpen = new Uint8Array(tree.count);
const isUnfolded = new Uint8Array(tree.count); // it has a row to itself, even among repeats
const rows = {span: new Int32Array(tree.count), times: new Int32Array(tree.count), count: 0};
let selected = -1;
let matches = [];

// A folded row is closed: to look inside one of its calls is to unfold them.
function layOutRows() {
  rows.count = 0;
  for (let span = 0; span < tree.count;) {
    const parent = tree.parent[span];
    let next = tree.end[span];
    let times = 1;
    if (parent >= 0 && !isUnfolded[span])
      for (; next < tree.end[parent] && shapes[next] === shapes[span] && !isUnfolded[next]; next = tree.end[next])
        times++;
    rows.span[rows.count] = span;
    rows.times[rows.count++] = times;
    span = times === 1 && isOpen[span] ? span + 1 : next;
  }
  list.setCount(rows.count);
}

function* repeatsOf(row) {
  for (let span = rows.span[row], left = rows.times[row]; left--; span = tree.end[span])
    yield span;
}

const rowOf = span => rows.span.subarray(0, rows.count).indexOf(span);
const hasChildren = span => tree.end[span] > span + 1;
const label = span => functions[tree.routine[span]]?.name ?? notes.get(span);

function toggle(row) {
  if (rows.times[row] > 1)
    for (const span of repeatsOf(row))
      isUnfolded[span] = 1;
  isOpen[rows.span[row]] = rows.times[row] > 1 || !isOpen[rows.span[row]];
  layOutRows();
}

function noteOn(span) {
  const note = tree.routine[span] < 0 ? undefined : notes.get(span);
  if (typeof note === "number")
    return ` = ${note > 2 ** 32 ? `0x${note.toString(16)}` : note}`;
  return !note ? "" : note[0] === "E" ? ` = ${note}` : ` (${note})`;
}

function makeRow(row) {
  const span = rows.span[row];
  const routine = functions[tree.routine[span]];
  const times = rows.times[row];
  let total = 0;
  let self = 0;
  for (const repeat of repeatsOf(row)) {
    total += routine ? tree.length[repeat] : busy.get(span);
    self += tree.self[repeat];
  }
  const arrow = element("span", "toggle", !hasChildren(span) ? "" : isOpen[span] && times === 1 ? "▾" : "▸");
  arrow.style.marginLeft = `${14 * Math.min(tree.depth[span], 50)}px`;
  const isPlain = typeof notes.get(span) === "number";
  const made = element("div", span === selected ? "row chosen" : "row",
    element("span", "number", duration(total)), element("span", "number faint", routine ? duration(self) : ""),
    shareBar(total / data.total), arrow, swatch(routine?.colour ?? "#c9d1db"),
    element("span", tree.matches(span) ? "name match" : "name", label(span)),
    element("span", isPlain ? "faint" : "bad", isPlain && times > 1 ? "" : noteOn(span)),
    times > 1 ? element("span", "times", `×${grouped(times)}`) : "",
    element("span", "wide"), element("span", "faint", routine?.module ?? ""));
  made.dataset.row = row;
  return made;
}

function select(span) {
  selected = chart.selected = span;
  if (rowOf(span) < 0) {
    for (let outer = span; outer >= 0; outer = tree.parent[outer]) {
      isUnfolded[outer] = 1;
      if (outer !== span)
        isOpen[outer] = 1;
    }
    layOutRows();
  }
  list.reveal(rowOf(span));
  const [start, length, width] = [tree.start[span], tree.length[span], chart.to - chart.from];
  if (start > chart.to || start + length < chart.from)
    chart.zoom(start - width / 3, start + width * 2 / 3);
  chart.draw();
}

function openAll(opens) {
  isUnfolded.fill(0);
  for (let span = 0; span < tree.count; span++)
    isOpen[span] = opens(span);
  layOutRows();
}

function stepThroughMatches(direction) {
  if (!matches.length)
    return;
  const next = direction > 0 ? Math.max(matches.findIndex(span => span > selected), 0)
    : (matches.findLastIndex(span => span < selected) + matches.length) % matches.length;
  select(matches[next]);
  byId("found").textContent = `${grouped(next + 1)} of ${counted(matches.length, "call")}`;
}

function showMatches() {
  const found = tree.findMatches();
  matches = found.spans;
  if (matches.length)
    select(matches[0]);
  byId("found").textContent = search.isOn ? `${counted(matches.length, "call")}, ${duration(found.length)}` : "";
  chart.draw();
  list.draw();
}

function listenToRows() {
  // Rows are made anew at each change, so a click or a double click would find its first target gone.
  list.box.addEventListener("mousedown", event => {
    const row = Number(event.target.closest(".row")?.dataset.row);
    if (Number.isNaN(row))
      return;
    const span = rows.span[row];
    if (event.target.matches(".toggle, .times"))
      toggle(row);
    else if (event.detail > 1)
      chart.zoomTo(span);
    select(span);
    event.preventDefault();
    list.box.focus();
  });
  list.box.addEventListener("keydown", event => {
    const row = Math.max(rowOf(selected), 0);
    const span = rows.span[row];
    const showsChildren = isOpen[span] && hasChildren(span) && rows.times[row] === 1;
    const action = rows.count && {
      ArrowDown: () => select(rows.span[Math.min(row + 1, rows.count - 1)]),
      ArrowUp: () => select(rows.span[Math.max(row - 1, 0)]),
      ArrowRight: () => showsChildren ? select(span + 1) : toggle(row),
      ArrowLeft: () => showsChildren ? toggle(row) : select(tree.depth[span] ? tree.parent[span] : span),
      Enter: () => chart.zoomTo(span),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  });
}

function button(id, text, action) {
  const made = Object.assign(element("button", "", text), {id});
  made.addEventListener("click", action);
  return made;
}

const worthOpening = span => tree.depth[span] === 0 || tree.length[span] >= data.total / 20;

chooseColours([208, 152, 268, 48, 184, 330, 96, 236], 16);
const coroutines = data.threads.filter(one => one.isCoroutine).length;
const processes = new Set(data.threads.map(one => one.pid).filter(Boolean)).size;
describePage([...processes ? [`${processes} ${processes === 1 ? "process" : "processes"}`] : [],
  counted(functions.reduce((sum, one) => sum + one.calls, 0), "call"),
  counted(functions.filter(one => one.calls).length, "function"), counted(busy.size - coroutines, "thread"),
  ...coroutines ? [counted(coroutines, "coroutine")] : [], duration(data.total)]);
byId("chart").style.maxHeight = "42vh";
byId("columns").append(element("span", "number", "Total"), element("span", "number", "Self"), element("span", "share"),
  element("span", "wide", "Call"), button("costly", "Open costly", () => openAll(worthOpening)),
  button("expand", "Open all", () => openAll(() => true)),
  button("collapse", "Close all", () => openAll(span => tree.depth[span] === 0)));
const list = new List(makeRow);
const chart = new Chart(tree, {
  hasAxis: true,
  label,
  chosen: select,
  viewed: (from, to) => `Scroll to zoom, drag to move · showing ${duration(to - from)}`,
  describe: span => `${label(span)}${noteOn(span)}\n` +
    `${functions[tree.routine[span]]?.module ?? "first call to last"}\n` +
    `${duration(tree.length[span])}, self ${duration(tree.self[span])}` +
    (suspended.has(span) ? `, suspended ${duration(suspended.get(span))}` : ""),
});
openAll(worthOpening);
listenToRows();
search.start(showMatches, stepThroughMatches);
