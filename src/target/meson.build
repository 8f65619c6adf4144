sources += files(
  'freeze.c',
  'indirect.c',
  'kernel_memory.c',
  'launch.c',
  'live_space.c',
  'process.c',
  'procfs.c',
  'space.c',
  'symbolizer.c',
)
