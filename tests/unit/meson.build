# Each name is a cmocka program, test_NAME.c.
unit_tests = [
  'aggregates',
  'base',
  'dtrace_flags',
  'flow',
  'format',
  'freeze',
  'options',
  'image',
  'providers',
  'seccomp',
  'system_calls',
  'target',
  'windows',
]

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  foreach name : unit_tests
    test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [fathom_dependency, cmocka]))
  endforeach
endif
