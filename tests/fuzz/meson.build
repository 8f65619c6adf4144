# Each name is a libFuzzer target, fuzz_NAME.c. scripts/fuzz builds and runs them.
fuzz_targets = [
  'buffers', 'core', 'dotnet', 'dwarf', 'format', 'go_table', 'heap', 'jvm', 'nettrace', 'node', 'patches', 'python',
  'script', 'unwind',
  'btf', 'gdb_remote', 'kallsyms', 'orc',
]

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  fuzz_files = custom_target(
    input: 'buffers.d',
    output: 'fuzz_files.c',
    command: [embed_files, 'fuzz_files', '@INPUT@'],
    capture: true,
  )
  unnamed = ['-Wl,--wrap=symbolizer_find', '-Wl,--wrap=symbolizer_find_source']
  replayed = []
  foreach function : ['coreclr_find', 'dac_call', 'page_cache_read', 'snapshot_integer', 'snapshot_read']
    replayed += '-Wl,--wrap=' + function
  endforeach
  foreach name : fuzz_targets
    executable(
      'fuzz_' + name,
      ['fuzz_' + name + '.c', name == 'buffers' ? fuzz_files : []],
      dependencies: fathom_dependency,
      link_args: ['-fsanitize=fuzzer', name == 'buffers' ? unnamed : [], name == 'dotnet' ? replayed : []],
    )
  endforeach
elif cmocka.found()
  # A build with tests compiles them too, so that a change to an interface that they use shows at once.
  foreach name : fuzz_targets
    static_library('fuzz_' + name, 'fuzz_' + name + '.c', include_directories: headers, dependencies: libraries)
  endforeach
endif
