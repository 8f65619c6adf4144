sources += files(
  'aggregates.c',
  'batch.c',
  'consumer.c',
  'names.c',
  'ordering.c',
  'quiescence.c',
  'snapshot.c',
  'tally.c',
  'value.c',
)
