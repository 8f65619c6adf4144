// A profile, as the recording that page.js describes. Its spans are frames, under one head.

class FlameRecording {
  constructor() {
    Object.assign(this, {isTimeline: false, noun: "frame", amount: percent});
    this.readPaths();
    const present = functions.filter(one => one.total || one.calls);
    const isThread = one => data.hasThreads && one.kind === "label" && !one.pid &&
      !["[records lost]", "[no stack]", "[overflow]"].includes(one.name);
    this.processes = present.filter(one => one.pid);
    this.threads = present.filter(isThread);
    this.others = present.filter(one => !one.pid && !isThread(one));
    this.places = this.tree.find(one => one.pid > 0 || isThread(one)).spans;
    const processes = new Set(this.processes.map(one => one.pid)).size;
    this.summary = [...processes ? [counted(processes, "process")] : [], weightWithUnit(data.total),
      ...data.hasCalls ? [counted(sumOf(present, one => one.calls), "call")] : [],
      counted(present.filter(one => one.kind !== "label" && !one.isCut).length, "function")];
  }

  readPaths() {
    const {paths} = data;
    const tree = this.tree = new Tree(1 + paths.length / 4);
    const next = [0, 0]; // at each depth, where the next span starts
    tree.routine[0] = -1;
    tree.length[0] = data.total;
    tree.isOpen[0] = 1;
    for (let span = 1, at = 0; span < tree.count; span++, at += 4) {
      const depth = tree.depth[span] = paths[at + 1];
      tree.routine[span] = paths[at];
      tree.start[span] = next[depth + 1] = next[depth];
      next[depth] += tree.length[span] = paths[at + 2];
    }
    tree.cost.set(tree.length);
    tree.link();
  }

  label(span) { return this.tree.functionOf(span)?.name ?? "all"; }
  note() { return ""; }
  callsAt(span) { return data.paths[4 * span - 1]; }
  findHeads() { return []; }

  // The widest first.
  inSteppingOrder(spans) {
    return spans.slice().sort((first, second) => this.tree.cost[second] - this.tree.cost[first]);
  }

  facts({span}) {
    const {tree} = this;
    const routine = tree.functionOf(span);
    if (!routine)
      return [weightWithUnit(data.total)];
    const calls = data.hasCalls && routine.kind !== "label" ? `${counted(this.callsAt(span), "call")}, ` : "";
    return [`This frame: ${calls}total ${weightAndShare(tree.cost[span])}, self ${weightWithUnit(tree.self[span])}`,
      costInWords(routine)];
  }
}
