sources += files(
  'go/collections.c',
  'go/death.c',
  'go/goroutines.c',
  'go/marking.c',
  'go/memory.c',
  'go/reachability.c',
  'go/roots.c',
  'go/runtime.c',
  'go/spans.c',
  'go/stacks.c',
  'go/timers.c',
  'go/waits.c',
)
