// A flow, as the recording that page.js describes. Each thread and coroutine is a head, around its calls.

const BASE = 30;
const LAST_ZERO = "=".charCodeAt(0);
const ZERO = "]".charCodeAt(0);

// Gives the numbers of a string in turn. pack_number() in html.c says how they are written.
class Unpacker {
  constructor(packed) { Object.assign(this, {packed, at: 0}); }

  next() {
    let number = 0;
    let code;
    while ((code = this.packed.charCodeAt(this.at++)) >= ZERO)
      number = (number + (code - ZERO)) * BASE;
    return number + (code - LAST_ZERO);
  }
}

class FlowRecording {
  constructor() {
    Object.assign(this, {isTimeline: true, noun: "call", amount: duration});
    const tree = this.tree = new Tree(sumOf(data.threads, thread => 1 + thread.count));
    this.notes = new Map(); // by span: a system call's result, or how a call ended
    let head = 0;
    for (const thread of data.threads)
      head = this.readThread(thread, head);
    tree.link();
    // A thread costs what its outermost calls do. It had no cost, so link() has left their sum, negated, as its self.
    for (const each of tree.heads)
      [tree.cost[each], tree.self[each]] = [0 - tree.self[each], 0];
    // The figures of functions and threads are sums over the very calls that the page shows.
    this.sumFunctions();
    this.threads = tree.heads.map((head, place) => new Thread(tree, head, data.threads[place]));
    data.total = sumOf(this.threads, thread => thread.cost);
    findIdle(this.threads).forEach((isIdle, place) => Object.assign(this.threads[place], {isIdle}));
    this.processes = groupByProcess(this.threads);
    this.places = tree.heads;
    this.summary = this.summarize();
  }

  // Returns the span after the thread's last.
  readThread({count, calls, notes, suspended}, head) {
    const {routine, depth, start, length, cost, isOpen} = this.tree;
    const numbers = new Unpacker(calls);
    let finish = 0;
    for (let span = head + 1, time = 0; span <= head + count; span++) {
      routine[span] = numbers.next();
      depth[span] = numbers.next() + 1;
      const step = numbers.next();
      start[span] = time += Number.isInteger(step / 2) ? step / 2 : (1 - step) / 2;
      cost[span] = length[span] = numbers.next();
      finish = Math.max(finish, time + length[span]);
    }
    for (let at = 0; at < notes.length; at += 2)
      this.notes.set(head + 1 + notes[at], notes[at + 1]);
    for (let at = 0; at < suspended.length; at += 2)
      cost[head + 1 + suspended[at]] -= suspended[at + 1];
    routine[head] = -1;
    start[head] = start[head + 1];
    length[head] = finish - start[head];
    isOpen[head] = 1;
    return head + count + 1;
  }

  sumFunctions() {
    const {tree} = this;
    const [self, total, calls, covered] = [0, 0, 0, 0].map(() => new Float64Array(functions.length));
    for (let span = 0; span < tree.count; span++) {
      const index = tree.routine[span];
      if (index < 0)
        continue;
      self[index] += tree.self[span];
      calls[index]++;
      if (span >= covered[index]) {
        total[index] += tree.cost[span];
        covered[index] = tree.end[span];
      }
    }
    functions.forEach((one, index) =>
      Object.assign(one, {self: self[index], total: total[index], calls: one.kind === "label" ? 0 : calls[index]}));
  }

  summarize() {
    const {tree, threads} = this;
    const processes = new Set(this.processes.map(one => one.pid)).size;
    const coroutines = threads.filter(one => one.coroutine).length;
    const last = tree.heads.reduce((last, head) => Math.max(last, tree.finish(head)), 0);
    return [...processes ? [counted(processes, "process")] : [],
      counted(sumOf(functions, one => one.calls), "call"),
      counted(functions.filter(one => one.calls).length, "function"),
      counted(new Set(threads.map(one => one.id)).size, "thread"),
      ...coroutines ? [counted(coroutines, "coroutine")] : [],
      `${duration(data.total)} in calls${threads.length > 1 ? ", summed" : ""}`,
      ...duration(last) === duration(data.total) ? [] : [`${duration(last)} from first to last`]];
  }

  threadOf(span) { return this.threads[this.tree.headPlace(span)]; }
  label(span) { return (this.tree.functionOf(span) ?? this.threadOf(span)).name; }
  heading(head) { return `${this.label(head)} · ${duration(this.tree.cost[head])} in calls`; }
  callsAt(span) { return this.tree.functionOf(span).kind === "label" ? 0 : 1; }
  inSteppingOrder(spans) { return spans; }

  findHeads(query) {
    for (const thread of this.threads)
      thread.isMatch = query !== "" && thread.answersTo(query);
    return this.threads.filter(thread => thread.isMatch).map(thread => thread.head);
  }

  // A result, or how the call ended. Repeats end alike, but their results differ.
  note({span, times}) {
    const note = this.notes.get(span);
    if (typeof note === "number")
      return times > 1 ? "" : piece("faint", ` = ${note > 2 ** 32 ? `0x${note.toString(16)}` : note}`);
    return note ? piece("bad", note[0] === "E" ? ` = ${note}` : ` (${note})`) : "";
  }

  // Sums over the calls of a selection.
  figures({span, times}) {
    const {tree} = this;
    const sums = {cost: 0, self: 0, suspended: 0};
    for (; times--; span = tree.end[span]) {
      sums.cost += tree.cost[span];
      sums.self += tree.self[span];
      sums.suspended += tree.depth[span] ? tree.length[span] - tree.cost[span] : 0;
    }
    return sums;
  }

  facts(selection) {
    const {span, times} = selection;
    const thread = this.threadOf(span);
    if (span === thread.head)
      return thread.facts();
    const {cost, self, suspended} = this.figures(selection);
    return [`${times > 1 ? `These ${counted(times, "call")}` : "This call"}: total ${duration(cost)}, ` +
      `self ${duration(self)}${suspended ? `, and ${duration(suspended)} suspended` : ""}`,
    `at ${duration(this.tree.start[span])} in ${thread.name}`, costInWords(this.tree.functionOf(span))];
  }
}
