// The threads and processes of a flow, and their tables.

const SHORTEST_WAIT = 1e6;
const IDLE_WAITING = 0.99; // of its own time in calls
const IDLE_WORK = 0.1; // of the busiest thread's

const hasSystemCalls = functions.some(one => one.kind === "syscall");

// A thread's own stack, or a coroutine.
class Thread {
  constructor(tree, head, {id, name, coroutine, process}) {
    Object.assign(this, {tree, head, id, coroutine, process: functions[process], ownName: name ?? ""});
    this.name = `${this.process ? `${this.process.name}, ` : ""}thread ${id}${name ? ` (${name})` : ""}` +
      (coroutine ? `, coroutine ${coroutine}` : "");
    this.cost = tree.cost[head];
    this.calls = tree.end[head] - head - 1;
    this.waits = [];
    // Only calls that are long themselves can hold a wait. The marks of lost records are all outermost.
    for (let span = head + 1; span < tree.end[head];) {
      const isLong = tree.cost[span] >= SHORTEST_WAIT;
      if (tree.depth[span] === 1 && tree.functionOf(span).kind === "label")
        this.calls--;
      if (isLong && !tree.hasChildren(span) && Thread.canWaitIn(tree.functionOf(span)))
        this.waits.push(span);
      span = isLong ? span + 1 : tree.end[span];
    }
    this.length = tree.length[head];
    this.waiting = sumOf(this.waits, span => tree.cost[span]);
  }

  // Where no system calls are seen, a thread waits in libc's functions.
  static canWaitIn({kind, module}) {
    return hasSystemCalls ? kind === "syscall" : /^(libc[.-]|libpthread|ld-musl)/.test(module);
  }

  timesBetween(from, to) {
    const {tree} = this;
    const timeIn = spans => sumOf(spans, span =>
      Math.min(tree.cost[span], Math.max(0, Math.min(to, tree.finish(span)) - Math.max(from, tree.start[span]))));
    return {cost: timeIn([...tree.children(this.head)]), waiting: timeIn(this.waits)};
  }

  // Every thread's label has the word "thread", and a search for "read" must not find them all.
  answersTo(query) {
    const names = [this.ownName, this.process?.name.replace(/ \(pid \d+\)$/, "") ?? ""];
    return [this.id, this.process?.pid].some(id => id && String(id).startsWith(query)) ||
      names.some(name => name.toLowerCase().includes(query)) ||
      (/\b(thread|coroutine|pid) \d/.test(query) && this.name.toLowerCase().includes(query));
  }

  facts() {
    return [counted(this.calls, "call"), `${duration(this.cost)} in calls`,
      ...this.waiting ? [`${duration(this.waiting)} of that waiting`] : [],
      `${duration(this.length)} from first to last`];
  }
}

// Whether each is idle, given its time in calls and its time waiting. A worker that serves one request in a long
// recording nearly always waits too, but it is not idle if no other does much more.
function findIdle(times) {
  const most = times.reduce((most, {cost, waiting}) => Math.max(most, cost - waiting), 0);
  return times.map(({cost, waiting}) => waiting >= IDLE_WAITING * cost && cost - waiting <= IDLE_WORK * most);
}

// A process's threads stand together. A flow of one process has none of these.
function groupByProcess(threads) {
  const processes = [];
  for (const thread of threads.filter(thread => thread.process)) {
    const {name, pid} = thread.process;
    if (processes.at(-1)?.label !== thread.process)
      processes.push({label: thread.process, name, pid, head: thread.head, cost: 0, waiting: 0, calls: 0, threads: 0});
    const process = processes.at(-1);
    for (const key of ["cost", "waiting", "calls"])
      process[key] += thread[key];
    process.threads += thread.coroutine ? 0 : 1;
    process.isIdle = thread.isIdle && process.isIdle !== false;
  }
  return processes;
}

// Its items have a `head`: a process has that of its first thread. Enter goes there in the tree of calls.
class HeadTable extends Table {
  constructor(page, {name, noun, items, lastColumn}) {
    const columns = [timeColumn("In calls", "cost"), timeColumn("Waiting", "waiting"), countColumn("Calls", "calls")];
    columns.push({...lastColumn, className: "number count optional"});
    super(page, {name, noun, items, columns, order: "calls"});
    this.actions = [foldIdleButton(page), unfoldButton(page)];
  }

  itemOf({span}) { return this.items.find(item => item.head === span); }
  noteOn(item) { return item.isIdle ? piece("faint aside", " idle") : ""; }
  choose(row) { this.page.select(this.listed[row].head); }

  adopt() {
    const {selection} = this.page;
    if (selection)
      this.page.select(this.items.findLast(item => item.head <= selection.span).head);
  }

  activate() {
    const {page} = this;
    page.pane.show(page.pane.views[0]);
    if (!page.tree.isOpen[page.selection.span])
      page.toggleHead(page.selection.span);
    page.chart.zoomToSelection();
  }
}

// A selection in a thread that is folded becomes that thread.
function foldThreads(page, shouldFold) {
  page.tree.heads.forEach((head, place) => { page.tree.isOpen[head] = !shouldFold(place); });
  page.layOut();
  const head = page.selection ? page.tree.headOf(page.selection.span) : -1;
  if (head >= 0 && !page.tree.isOpen[head])
    page.select(head);
  else
    page.showSelection();
}

function foldIdleButton(page) {
  const made = button("fold-idle", "Fold idle", () => {
    const {threads} = page.recording;
    const areIdle = findIdle(threads.map(thread => thread.timesBetween(page.chart.from, page.chart.to)));
    foldThreads(page, place => areIdle[place]);
    const folded = areIdle.filter(Boolean).length;
    byId("found").textContent = `${grouped(folded)} of ${counted(threads.length, "thread")} idle in this view`;
  });
  return Object.assign(made, {title: "Fold the threads that only wait in the time that the chart shows"});
}

function unfoldButton(page) {
  return button("fold-all", "Fold or unfold all", () => {
    const isAnyOpen = page.tree.heads.some(head => page.tree.isOpen[head]);
    foldThreads(page, () => isAnyOpen);
  });
}
