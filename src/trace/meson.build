sources += files(
  'destination.c',
  'engines.c',
  'follower.c',
  'helper.c',
  'kernel_types.c',
  'latecomers.c',
  'libraries.c',
  'mishaps.c',
  'patterns.c',
  'preprocess.c',
  'process_types.c',
  'report.c',
  'rescue.c',
  'run.c',
  'stack_export.c',
  'stack_tables.c',
  'survey.c',
  'survey_calls.c',
  'survey_instructions.c',
  'survey_stacks.c',
  'trace.c',
  'world.c',
)

sources += custom_target(
  input: library_files,
  output: 'library_files.c',
  command: [embed_files, 'built_in_libraries', '@INPUT@'],
  capture: true,
)

sources += custom_target(
  input: script_files,
  output: 'script_files.c',
  command: [embed_files, 'script_files', '@INPUT@'],
  capture: true,
)
