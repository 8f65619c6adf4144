sources += files(
  'kernel/functions.c',
  'kernel/kernel.c',
  'kernel/kprobes.c',
  'kernel/load.c',
  'kernel/maps.c',
  'kernel/samples.c',
  'kernel/tracepoints.c',
  'kernel/uprobes.c',
  'layout.c',
  'refusals.c',
  'plan.c',
)
