sources += files(
  'dtrace_flags.c',
  'input_files.c',
  'messages.c',
  'picture_job.c',
  'provider_files.c',
  'shell_words.c',
  'subcommand_flags.c',
  'terminal.c',
)

program_sources = files(
  'command_table.c',
  'dtrace.c',
  'main.c',
  'commands/analyze.c',
  'commands/dis.c',
  'commands/doctor.c',
  'commands/dump.c',
  'commands/flow.c',
  'commands/guard.c',
  'commands/kernel.c',
  'commands/heap.c',
  'commands/leaks.c',
  'commands/run.c',
  'commands/profile.c',
  'commands/serve.c',
  'commands/truss.c',
)
