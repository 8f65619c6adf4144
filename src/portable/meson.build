# All that scripts/lib/package-portable links: the program, and what a static one needs besides.
debuginfod_helper = executable(
  'debuginfod_helper',
  'debuginfod_helper.c',
  link_args: '-s',
  override_options: 'b_sanitize=none',
  build_by_default: false,
)
static_library(
  'portable',
  'debuginfod.c',
  'loading.c',
  custom_target(
    input: debuginfod_helper,
    output: 'portable_helpers.c',
    command: [embed_files, '--packed', 'portable_helpers', '@INPUT@'],
    capture: true,
  ),
  objects: program.extract_all_objects(recursive: false),
  link_whole: fathom_library,
  include_directories: headers,
  build_by_default: false,
)
