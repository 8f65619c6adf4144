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

embed_files = find_program('embed-files')
