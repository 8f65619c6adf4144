project(
  'fathom',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized', 'b_pie=true'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFATHOM_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wno-missing-field-initializers',
  '-fstack-protector-strong',
  # For size: only loops are aligned, and the linker drops the functions that nothing calls.
  compiler.get_supported_arguments('-falign-functions=1', '-falign-jumps=1', '-ffunction-sections'),
  language: 'c',
)

libraries = [
  dependency('libbpf'),
  dependency('json-c'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libmicrohttpd').partial_dependency(compile_args: true), # loaded by tools/serve/http_library.c
  dependency('threads'),
  dependency('zlib'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libzstd'),
  compiler.find_library('Zydis'),
  compiler.find_library('iberty'),
]
processor = 'src/arch' / host_machine.cpu_family()
headers = include_directories('src', processor)

# Each folder adds its files to `sources`.
sources = []
subdir('lib')
subdir('src/base')
subdir('src/arch')
subdir('src/lang')
subdir('src/probe')
subdir('src/compile')
subdir('src/image')
subdir('src/target')
subdir('src/managed')
subdir('src/types')
subdir('src/providers')
subdir('src/engine')
subdir('src/consume')
subdir('src/output')
subdir('src/trace')
subdir('src/tools')
subdir('src/cli')

fathom_library = static_library('fathom', sources, include_directories: headers, dependencies: libraries)
fathom_dependency = declare_dependency(link_with: fathom_library, include_directories: headers, dependencies: libraries)

# The probe runtime's tables are full of pointers, and packing takes a tenth off the program. That needs glibc 2.36, which
# is the first with arc4random().
packed_relocations = compiler.has_function('arc4random') ? ['-Wl,-z,pack-relative-relocs'] : []
program = executable(
  'fathom',
  program_sources,
  dependencies: fathom_dependency,
  link_args: ['-Wl,--as-needed', '-Wl,--gc-sections', '-Wl,-z,relro', '-Wl,-z,now', packed_relocations],
  install: true,
)

subdir('src/portable')
subdir('share')
subdir('tests')
