sources += files(
  'format.c',
  'options.c',
  'type.c',
)
