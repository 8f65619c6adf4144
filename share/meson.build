# All that is installed beside the program.
data = get_option('datadir')
documents = data / 'doc' / 'fathom'

custom_target(
  input: 'fathom.1.in',
  output: 'fathom.1',
  command: [find_program('make-manual'), program, '@INPUT@'],
  depend_files: 'make-manual',
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)

# Both shells find the first by its place relative to their own file.
install_data('complete', install_dir: data / 'fathom', install_mode: 'rwxr-xr-x')
install_data('completion.bash', rename: 'fathom', install_dir: data / 'bash-completion' / 'completions')
install_data('completion.zsh', rename: '_fathom', install_dir: data / 'zsh' / 'site-functions')

install_data('fathom.service', install_dir: 'lib' / 'systemd' / 'system')

install_data('../README.md', install_dir: documents)
install_data(library_files, install_dir: documents / 'lib')
install_subdir('../docs', install_dir: documents)
install_subdir('../examples', install_dir: documents, exclude_directories: 'driver')
# By name, since make leaves its own files among them.
install_data(
  '../examples/driver/Kbuild',
  '../examples/driver/Makefile',
  '../examples/driver/flow.d',
  '../examples/driver/greet.c',
  '../examples/driver/hello.c',
  '../examples/driver/hello.h',
  '../examples/driver/life.d',
  '../examples/driver/request.d',
  install_dir: documents / 'examples' / 'driver',
)
