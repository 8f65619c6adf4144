sources += files(
  'btf_types.c',
  'dwarf_types.c',
  'source_values.c',
)
