sources += files(
  'arena.c',
  'blocking.c',
  'child_program.c',
  'embedded.c',
  'error.c',
  'executable.c',
  'file.c',
  'go_name.c',
  'memory.c',
  'order.c',
  'path.c',
  'pending_file.c',
  'quantity.c',
  'spelling.c',
  'table.c',
  'target_fs.c',
  'text.c',
  'thread.c',
  'utf8.c',
)

embed_files = find_program('embed-files')
