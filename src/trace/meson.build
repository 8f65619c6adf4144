sources += files(
  'destination.c',
  'helper.c',
  'preprocess.c',
  'report.c',
)
