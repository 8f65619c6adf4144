library_files = files(
  'cpu.d',
  'errno.d',
  'fault.d',
  'file.d',
  'io.d',
  'net.d',
  'process.d',
  'signal.d',
  'tcp.d',
  'types.d',
  '..' / processor / 'library/registers.d',
  '..' / processor / 'library/topology.d',
)

# The programs of the subcommands. They are not libraries.
script_files = files(
  'scripts/dis.d',
  'scripts/flow-from.d',
  'scripts/flow-jumps.d',
  'scripts/flow-resume.d',
  'scripts/flow-suspend.d',
  'scripts/flow-syscalls.d',
  'scripts/flow-to.d',
  'scripts/flow-until.d',
  'scripts/flow.d',
  'scripts/leaks.d',
  'scripts/profile-calls.d',
  'scripts/profile-family.d',
  'scripts/profile-off-cpu.d',
  'scripts/profile-sampled.d',
  'scripts/profile-syscalls.d',
)
