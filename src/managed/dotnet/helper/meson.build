# The target's own loader runs it, with the target's C library, which may be an old glibc or musl. So it is linked with
# no library, and names no version of a symbol.
dac_helper = shared_module(
  'fathom-dac',
  'helper.c',
  include_directories: headers,
  c_args: ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS', '-Os'],
  link_args: ['-nostdlib', '-l:Scrt1.o', '-Wl,-e,_start', '-Wl,--strip-all'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)

sources += custom_target(
  input: dac_helper,
  output: 'dac_helper.c',
  command: [embed_files, '--packed', 'dac_helper', '@INPUT@'],
  capture: true,
)
