sources += files(
  'allocate.c',
  'compile.c',
  'driver.c',
  'emit.c',
  'ir.c',
  'link.c',
  'listing.c',
  'lower_expression.c',
  'lower_object.c',
  'lower_record.c',
  'lower_support.c',
  'storage.c',
)

extract_runtime = executable('extract_runtime', 'extract_runtime.c', dependencies: libraries)
sources += custom_target(
  input: runtime_objects,
  output: 'runtime_functions.c',
  command: [extract_runtime, '@INPUT@'],
  capture: true,
)
