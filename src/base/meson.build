sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'memory.c',
  'quantity.c',
  'spelling.c',
  'table.c',
  'text.c',
)
