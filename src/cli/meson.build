sources += files(
  'dtrace_flags.c',
  'messages.c',
  'provider_files.c',
  'subcommand.c',
  'words.c',
)

program_sources = files(
  'analyze.c',
  'dtrace.c',
  'dump.c',
  'main.c',
)
