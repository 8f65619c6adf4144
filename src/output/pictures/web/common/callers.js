// The view of a function's callers, and of theirs, as a tree.
//
// A row has `ways`: for each span of the function, the span that stands so many levels above it, with that span's cost
// and calls. In a recursion, cost goes to the innermost call. So the callers of a row add up to the row.

class Callers {
  constructor(page) {
    Object.assign(this, {page, tree: page.tree, name: "Callers", rows: [], current: null});
    this.emptiness = "Select a function to see its callers.";
    this.columns = [weightColumn("Part", "cost"), ...data.hasCalls ? [countColumn("Calls", "calls")] : []];
  }

  get count() { return this.rows.length; }

  startFrom(routine) {
    const {tree} = this;
    const ways = Array.from(tree.find(one => one === routine).spans, span =>
      ({span, cost: tree.cost[span], calls: this.page.recording.callsAt(span)}));
    const outer = [];
    for (const way of ways) {
      while (outer.length && tree.end[outer.at(-1).span] <= way.span)
        outer.pop();
      if (outer.length)
        outer.at(-1).cost -= tree.cost[way.span];
      outer.push(way);
    }
    this.current = {...this.makeRow(routine, ways, 0), calls: routine.calls};
    this.rows = [this.current];
    this.open(0);
  }

  makeRow(routine, ways, depth) {
    const canOpen = ways.some(way => this.tree.depth[way.span] > 1);
    const [cost, calls] = [sumOf(ways, way => way.cost), sumOf(ways, way => way.calls)];
    return {routine, ways, depth, cost, calls, canOpen, isOpen: false};
  }

  // Ways that go no higher have a row too, if others do. It has no function.
  open(row) {
    const {tree} = this;
    const opened = this.rows[row];
    const byCaller = new Map();
    for (const way of opened.canOpen ? opened.ways : []) {
      const isOutermost = tree.depth[way.span] === 1;
      const caller = isOutermost ? undefined : tree.functionOf(tree.parent[way.span]);
      if (!byCaller.has(caller))
        byCaller.set(caller, []);
      byCaller.get(caller).push(isOutermost ? way : {...way, span: tree.parent[way.span]});
    }
    const callers = [...byCaller].map(([caller, ways]) =>
      ({...this.makeRow(caller ?? opened.routine, ways, opened.depth + 1), isOutermost: !caller}));
    callers.sort((first, second) => second.cost - first.cost);
    this.rows = [...this.rows.slice(0, row + 1), ...callers, ...this.rows.slice(row + 1)];
    opened.isOpen = opened.canOpen;
  }

  toggle(row) {
    const toggled = this.rows[row];
    if (toggled.isOpen) {
      const end = this.rows.findIndex((each, place) => place > row && each.depth <= toggled.depth);
      this.rows.splice(row + 1, (end < 0 ? this.count : end) - row - 1);
      toggled.isOpen = false;
    } else {
      this.open(row);
    }
    this.choose(row);
  }

  state(row) { return this.rows[row]; }
  parentRow(row) { return this.rows.findLastIndex((each, place) => place < row && each.depth < this.rows[row].depth); }

  headings() {
    return [...this.columns.map(({className, title}) => piece(className, title)), piece("share"),
      piece("title", "The function, and the part that each caller led to"), ...placeHeadings()];
  }

  cells(row) {
    const shown = this.rows[row];
    const {routine} = shown;
    const note = shown.isOutermost ? piece("faint", " (with no caller in sight)") : "";
    return [...this.columns.map(column => figureCell(column, shown)), shareBar(shown.cost / this.rows[0].cost),
      piece("title", toggleArrow(shown), swatch(routine.colour), nameOf(routine.name, routine), note),
      ...placeCells(routine)];
  }

  // The tree stays while the selection is among the marks of its row. Any other selection starts a new one.
  locate(selection) {
    const routine = selection && this.tree.functionOf(selection.span);
    if (!routine) {
      this.rows = [];
      return -1;
    }
    const isCurrent = this.page.search.marks.row === this.current && this.rows.includes(this.current);
    if (!isCurrent && this.rows[0]?.routine !== routine)
      this.startFrom(routine);
    return isCurrent ? this.rows.indexOf(this.current) : 0;
  }

  adopt() {
    const routine = greatest(functions.filter(one => one.kind !== "label" && one.total), one => one.self);
    if (routine) {
      this.startFrom(routine);
      this.choose(0);
    }
  }

  choose(row) {
    const {ways, cost} = this.current = this.rows[row];
    const costs = new Map();
    for (const way of ways)
      costs.set(way.span, (costs.get(way.span) ?? 0) + way.cost);
    const spans = Int32Array.from(costs.keys()).sort();
    const best = greatest(spans, span => costs.get(span));
    const amount = this.page.recording.amount(cost);
    const phrase = row ? ` of this caller, leading to ${amount}` : ` of this function, ${amount} in all`;
    this.page.search.markChoice({spans, row: this.current, phrase}, best);
  }

  activate(row, step) {
    if (this.page.search.marks.row !== this.rows[row])
      this.choose(row);
    this.page.search.step(step);
  }
}
