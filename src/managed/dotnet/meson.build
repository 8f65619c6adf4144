sources += files(
  'assemblies.c',
  'code_map.c',
  'confinement.c',
  'coreclr.c',
  'dac.c',
  'dotnet.c',
  'exceptions.c',
  'jit.c',
  'metadata.c',
  'methods.c',
  'portable_pdb.c',
  'reader.c',
  'threads.c',
  'types.c',
  'waits.c',
)
subdir('helper')
