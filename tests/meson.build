# Each is a cmocka program.
unit_tests = [
  'arch/test_spans.c',
  'arch/test_translate.c',
  'arch/test_windows.c',
  'base/test_base.c',
  'cli/test_flag_parsing.c',
  'consume/test_aggregates.c',
  'engine/test_fold.c',
  'engine/test_simplify.c',
  'image/test_image.c',
  'image/test_system_calls.c',
  'lang/test_options.c',
  'output/test_flowindent.c',
  'output/test_printf.c',
  'providers/test_catalog.c',
  'providers/test_float_steps.c',
  'target/test_freeze.c',
  'target/test_locations.c',
  'target/test_process.c',
  'target/test_seccomp.c',
  'tools/test_call_pairing.c',
  'tools/test_heap_graph.c',
]

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  foreach source : unit_tests
    name = source.split('/')[1].split('.')[0]
    flags = name == 'test_system_calls' ? ['-Wl,-z,noseparate-code'] : []
    test(name.substring(5), executable(name, source, include_directories: '.', link_args: flags,
                                       dependencies: [fathom_dependency, cmocka]))
  endforeach
endif

subdir('fuzz')
