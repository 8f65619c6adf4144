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

# It cannot link until src/trace implements trace.h: then make this true, or remove it here and in ../../meson.build.
program_is_built = false
