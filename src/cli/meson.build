sources += files(
  'dtrace_flags.c',
  'messages.c',
  'provider_files.c',
  'words.c',
)

program_sources = files(
  'dtrace.c',
  'main.c',
)
