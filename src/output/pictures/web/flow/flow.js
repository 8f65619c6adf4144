// The page of a flow: a timeline above a tree of calls, and tables.

const recording = new FlowRecording();
chooseColours([208, 152, 268, 48, 184, 330, 96, 236], 16);

function makeFlowViews(page) {
  const {threads, processes} = recording;
  const threadTable = {name: "Threads", noun: "Thread", items: threads,
    lastColumn: timeColumn("First to last", "length")};
  const processTable = {name: "Processes", noun: "Process", items: processes,
    lastColumn: countColumn("Threads", "threads")};
  return [new CallTree(page), new FunctionTable(page, functions.filter(one => one.total || one.calls)),
    new Callers(page), ...[threadTable, processTable].filter(table => table.items.length)
      .map(table => new HeadTable(page, table))];
}

window.page = new Page(recording, makeFlowViews);
