sources += files(
  'arena.c',
  'blocking.c',
  'error.c',
  'file.c',
  'memory.c',
  'path.c',
  'pending_file.c',
  'program.c',
  'quantity.c',
  'spelling.c',
  'table.c',
  'text.c',
  'thread.c',
  'utf8.c',
  'viewpoint.c',
)

embed_files = find_program('embed-files')
