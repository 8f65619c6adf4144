// The page of a profile: a flame graph above its tables.

const recording = data.baseline ? new Comparison() : new FlameRecording();
if (!data.baseline)
  chooseColours([22, 44, 4, 68, 330, 120, 34, 280], 200);

window.page = new Page(recording, page => [
  ...data.baseline ? [new ChangeTable(page)] : [],
  new FunctionTable(page, recording.others),
  new Callers(page),
  ...recording.threads.length ? [new RoutineTable(page, "Threads", "Thread", recording.threads, "total")] : [],
  ...recording.processes.length ? [new RoutineTable(page, "Processes", "Process", recording.processes, "total")] : [],
]);
