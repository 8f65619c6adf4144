sources += files(
  'clause_dispatch.c',
  'compile.c',
  'emit.c',
  'ir.c',
  'link.c',
  'listing.c',
  'register_allocation.c',
  'storage.c',
  'lower/expression.c',
  'lower/object.c',
  'lower/record.c',
  'lower/temporaries.c',
)

extract_runtime = executable(
  'extract_runtime',
  ['back_edges.c', 'extract_runtime.c'],
  include_directories: headers,
  dependencies: libraries,
)
sources += custom_target(
  input: runtime_objects,
  output: 'runtime_functions.c',
  command: [extract_runtime, '@INPUT@'],
  capture: true,
)
