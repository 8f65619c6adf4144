# It runs inside other programs: so none of this build's sanitizers, and no library but libc.
# musl's loader takes itself for libc.so.6, so what only glibc has is a weak symbol, and one file serves both.
guard_library = shared_module(
  'fathom-guard',
  preload_sources,
  files('allocator.c', 'budget.c', 'syscall_gate.c', 'library.c', 'limits.c', 'loading.c', 'lock.c', 'malloc.c',
        'operators.c', 'pages.c', 'pool.c', 'sampling.c', 'sandbox.c', 'slots.c',
        'start.c', 'symbols.c', 'stacks/stack_depot.c', 'stacks/stacks.c', 'stacks/unwind_rules.c'),
  include_directories: headers,
  c_args: ['-fno-builtin-malloc', '-fno-builtin-calloc', '-fno-builtin-free', '-fasynchronous-unwind-tables',
           '-fno-sanitize=all', '-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE'],
  link_args: ['-Wl,-z,now', '-Wl,--as-needed', '-Wl,--strip-debug', '-Wl,-z,initfirst'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
)

sources += custom_target(
  input: guard_library,
  output: 'guard_library.c',
  command: [embed_files, '--packed', 'guard_library', '@INPUT@'],
  capture: true,
)
