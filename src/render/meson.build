sources += files(
  'aggregation.c',
  'escape.c',
  'flow.c',
  'histogram.c',
  'json.c',
  'lines.c',
  'listing.c',
  'page.c',
  'printf.c',
  'typed.c',
  'values.c',
)
