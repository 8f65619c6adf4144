sources += files(
  'call_forms.c',
  'call_mapping.c',
  'engine_split.c',
  'engine_choice.c',
  'host.c',
  'late_probes.c',
  'libraries.c',
  'loss_report.c',
  'machine_figures.c',
  'preprocess.c',
  'resume_watchdog.c',
  'run.c',
  'sharing_check.c',
  'stacks/jit_processes.c',
  'stacks/managed_codes.c',
  'stacks/mapping_lists.c',
  'stacks/notices.c',
  'stacks/shared_tables.c',
  'stacks/stack_copies.c',
  'stacks/stack_tables.c',
  'stacks/unwind_tables.c',
  'stacks/user_addresses.c',
  'trace.c',
  'process_variables.c',
  'target_report.c',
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
  command: [embed_files, '--packed', 'script_files', '@INPUT@'],
  capture: true,
)
