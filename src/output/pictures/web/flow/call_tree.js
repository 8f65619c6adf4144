// The view of a flow's calls as a tree. Calls in a row that have the same shape share a row, which is closed: to look
// inside one of them is to unfold them.

// Calls with the same shape are of one function, end alike, and lead to calls of the same shapes.
function findShapes({tree, notes}) {
  const {routine, end} = tree;
  const shapes = new Int32Array(tree.count);
  const mix = (hash, value) => Math.imul((hash << 13 | hash >>> 19) ^ value, 0x9e3779b1);
  const endings = new Map();
  for (const [span, note] of notes)
    if (typeof note === "string")
      shapes[span] = endings.get(note) ?? endings.set(note, endings.size + 1).size;
  for (let span = tree.count; span--;) {
    let shape = mix(mix(mix(1, shapes[span]), routine[span]), end[span] - span);
    for (let child = span + 1; child < end[span]; child = end[child])
      shape = mix(shape, shapes[child]);
    shapes[span] = shape;
  }
  return shapes;
}

class CallTree {
  constructor(page) {
    const {tree, recording} = page;
    Object.assign(this, {page, tree, recording, name: "Calls", emptiness: "No calls were recorded.", count: 0});
    this.shapes = findShapes(recording);
    this.isUnfolded = new Uint8Array(tree.count); // it has a row to itself, even among repeats
    this.spans = new Int32Array(tree.count); // by row: the first
    this.times = new Int32Array(tree.count);
    const costly = data.total / 20;
    this.actions = [...tree.heads.length > 1 ? [foldIdleButton(page)] : [],
      button("costly", "Open costly", () => this.reopen(costly)),
      button("expand", "Open all", () => this.reopen(0)),
      button("collapse", "Close all", () => this.reopen(Infinity))];
    this.openCalls(costly);
    this.layOut();
  }

  openCalls(leastCost) {
    const {depth, cost, isOpen} = this.tree;
    this.isUnfolded.fill(0);
    if (!leastCost)
      isOpen.fill(1);
    for (let span = 0; leastCost && span < depth.length; span++)
      if (depth[span])
        isOpen[span] = cost[span] >= leastCost ? 1 : 0;
  }

  // Opens what costs so much, and closes all other calls. The selection goes to the row that now holds it.
  reopen(leastCost) {
    const {page, tree} = this;
    this.openCalls(leastCost);
    for (const head of tree.heads)
      tree.isOpen[head] |= tree.cost[head] >= leastCost;
    page.layOut();
    if (page.selection)
      this.choose(this.rowAround(page.selection.span));
    else
      page.showSelection();
  }

  layOut() {
    const {shapes, isUnfolded, spans} = this;
    const {parent, end, isOpen} = this.tree;
    let count = 0;
    for (let span = 0; span < end.length;) {
      let next = end[span];
      let times = 1;
      if (parent[span] >= 0 && !isUnfolded[span])
        for (const last = end[parent[span]]; next < last && shapes[next] === shapes[span] && !isUnfolded[next]; times++)
          next = end[next];
      spans[count] = span;
      this.times[count++] = times;
      span = times === 1 && isOpen[span] ? span + 1 : next;
    }
    this.count = count;
  }

  // The row that a span has, or is hidden in.
  rowAround(span) { return firstPlace(this.count, row => this.spans[row] > span) - 1; }
  parentRow(row) { return this.tree.depth[this.spans[row]] ? this.rowAround(this.tree.parent[this.spans[row]]) : row; }

  // Repeats have one shape, and so one size.
  selectionOf(row) {
    const [span, times] = [this.spans[row], this.times[row]];
    return {span, last: span + (times - 1) * (this.tree.end[span] - span), times};
  }

  state(row) {
    const {span, times} = this.selectionOf(row);
    const hasChildren = this.tree.hasChildren(span);
    const isOpen = hasChildren && times === 1 && this.tree.isOpen[span] === 1;
    return {depth: this.tree.depth[span], canOpen: hasChildren || times > 1, isOpen};
  }

  locate(selection) {
    if (!selection)
      return -1;
    const {span, times} = selection;
    const row = this.rowAround(span);
    if (this.spans[row] === span && this.times[row] === times)
      return row;
    this.isUnfolded[span] = times === 1;
    for (let outer = this.tree.parent[span]; outer >= 0; outer = this.tree.parent[outer])
      this.isUnfolded[outer] = this.tree.isOpen[outer] = 1;
    this.layOut();
    return this.rowAround(span);
  }

  choose(row) {
    const {span, last, times} = this.selectionOf(row);
    this.page.select(span, last, times);
  }

  activate() { this.page.chart.zoomToSelection(); }

  toggle(row) {
    const {tree} = this;
    const {span, last, times} = this.selectionOf(row);
    if (!tree.depth[span])
      return this.page.toggleHead(span);
    for (let repeat = span; times > 1 && repeat <= last; repeat = tree.end[repeat]) {
      this.isUnfolded[repeat] = 1;
      tree.isOpen[repeat] = 0;
    }
    tree.isOpen[span] ^= 1;
    this.layOut();
    this.page.select(span);
  }

  headings() {
    return [piece("number", "Total"), piece("number", "Self"), piece("share"), piece("number depth", "Depth"),
      piece("title", "Call"), ...placeHeadings()];
  }

  cells(row) {
    const {tree, recording} = this;
    const selection = this.selectionOf(row);
    const {span, times} = selection;
    const routine = tree.functionOf(span);
    const named = routine ?? recording.threadOf(span);
    const {cost, self, suspended} = recording.figures(selection);
    const title = piece("title", toggleArrow(this.state(row)), swatch(routine?.colour ?? PLAIN_COLOUR),
      nameOf(named.name, named), recording.note(selection), times > 1 ? piece("times", `×${grouped(times)}`) : "",
      suspended ? piece("faint aside", ` +${duration(suspended)} suspended`) : "");
    return [piece("number", duration(cost)), piece("number faint", routine ? duration(self) : ""),
      shareBar(cost / data.total), piece("number depth faint", routine ? tree.depth[span] : ""), title,
      ...placeCells(routine)];
  }
}
