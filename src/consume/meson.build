sources += files(
  'aggregates.c',
  'names.c',
  'ordering.c',
  'tally.c',
  'value.c',
)
