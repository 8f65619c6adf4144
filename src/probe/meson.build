runtime_sources = [
  'common/address.c',
  'common/aggregation.c',
  'common/attempt.c',
  'common/goroutine.c',
  'common/json.c',
  'common/lock_call.c',
  'common/memory.c',
  'common/number.c',
  'common/path.c',
  'common/probe.c',
  'common/record.c',
  'common/site.c',
  'common/speculation.c',
  'common/stack.c',
  'common/string.c',
  'holding/hold.c',
  'kernel/entry.c',
  'kernel/function.c',
  'kernel/clock_and_thread.c',
  'kernel/lock.c',
  'kernel/mappings.c',
  'kernel/notices.c',
  'kernel/path.c',
  'kernel/remapping.c',
  'kernel/global_array_values.c',
  'kernel/stack.c',
  'kernel/syscall.c',
  'kernel/call_routes.c',
  'kernel/cgroup.c',
  'kernel/no_targets.c',
  'kernel/task.c',
  'kernel/variable.c',
  'kernel/lock_contention.c',
  'kernel/io_wait.c',
  'kernel/listed_calls.c',
  'kernel/notes.c',
  'kernel/packet.c',
  'kernel/priority.c',
  'kernel/sockets.c',
  'process/buckets.c',
  'process/mailbox_client.c',
  'process/entry.c',
  'process/clock_and_thread.c',
  'process/mappings.c',
  'process/memory.c',
  'process/restriction.c',
  'process/ring.c',
  'process/scratch.c',
  'process/identity.c',
  'process/stack.c',
  'process/system_call.c',
  'process/watch.c',
  'sharing/variable.c',
  'sleeping/memory.c',
  'slots/global_array_values.c',
  'slots/slots.c',
  'slots/variable.c',
  'targets/members.c',
  'task/identity.c',
]

# Debug information is for the functions' BTF. Each function gets a section, so that each can be linked alone.
runtime_flags = [
  '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-ffreestanding', '-ffunction-sections', '-fno-jump-tables',
  '-fno-stack-protector', '-Wall', '-Wextra', '-Werror', '-Wno-missing-field-initializers',
  '-I' + meson.project_source_root() / 'src', '-I' + meson.project_source_root() / processor,
]

clang = find_program('clang')
runtime_objects = []
foreach source : runtime_sources
  name = source.replace('/', '-')
  # Linux 6.1 refuses a loop whose last block falls through into its first, which is how clang likes to lay one out.
  layout_flags = source.startswith('kernel/') ? ['-mllvm', '-disable-block-placement'] : []
  runtime_objects += custom_target(
    input: source,
    output: name + '.o',
    depfile: name + '.d',
    command: [clang, runtime_flags, layout_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
