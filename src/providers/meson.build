sources += files(
  'catalog.c',
  'cpc.c',
  'dtrace.c',
  'profile.c',
  'sampled.c',
  'definition/definition.c',
  'definition/header.c',
  'definition/object.c',
  'kernel/argument_types.c',
  'kernel/fbt.c',
  'kernel/io.c',
  'kernel/lockstat.c',
  'kernel/proc.c',
  'kernel/sched.c',
  'kernel/sdt.c',
  'kernel/syscall.c',
  'kernel/tcp.c',
  'kernel/tracepoint.c',
  'process/module_search.c',
  'process/pid.c',
  'process/usdt.c',
)

sources += custom_target(
  output: 'syscall_names.inc',
  command: [find_program('list-syscalls'), compiler.cmd_array()],
  capture: true,
)
