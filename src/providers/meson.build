sources += files(
  'catalog.c',
  'cpc.c',
  'definition.c',
  'definition_header.c',
  'definition_object.c',
  'dtrace.c',
  'fbt.c',
  'in_process.c',
  'io.c',
  'kernel_arguments.c',
  'lockstat.c',
  'pid.c',
  'proc.c',
  'profile.c',
  'sampled.c',
  'sched.c',
  'sdt.c',
  'syscall.c',
  'tcp.c',
  'tracepoint.c',
  'usdt.c',
)

sources += custom_target(
  output: 'syscall_names.inc',
  command: [find_program('list-syscalls'), compiler.cmd_array()],
  capture: true,
)
