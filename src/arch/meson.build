sources += files(
  'x86_64/code/code_patterns.c',
  'x86_64/code/decode.c',
  'x86_64/code/decoder.c',
  'x86_64/code/liveness.c',
  'x86_64/code/marker_operand.c',
  'x86_64/jit/support.S',
  'x86_64/jit/translate.c',
)
