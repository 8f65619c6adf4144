sources += files(
  'destination.c',
  'engines.c',
  'helper.c',
  'kernel_types.c',
  'libraries.c',
  'mishaps.c',
  'preprocess.c',
  'report.c',
  'rescue.c',
  'run.c',
  'stack_tables.c',
  'trace.c',
  'world.c',
)

sources += custom_target(
  input: library_files,
  output: 'embedded_libraries.c',
  command: [find_program('embed-libraries'), '@INPUT@'],
  capture: true,
)
