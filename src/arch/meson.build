sources += files(
  'x86_64/code/decode.c',
  'x86_64/code/liveness.c',
  'x86_64/jit/support.S',
  'x86_64/jit/translate.c',
)
