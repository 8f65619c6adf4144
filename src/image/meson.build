sources += files(
  'cold_part.c',
  'elf_image.c',
  'elf_symbols.c',
  'frames.c',
  'function.c',
  'kallsyms.c',
  'kernel.c',
  'markers.c',
  'module_file.c',
  'unnamed.c',
  'unwind_table.c',
  'x86.c',
)
