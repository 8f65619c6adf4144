library_files = files(
  'cpu.d',
  'errno.d',
  'fault.d',
  'file.d',
  'io.d',
  'net.d',
  'process.d',
  'registers.d',
  'signal.d',
  'tcp.d',
)
