sources += files(
  'x86_64/code/calling_convention.c',
  'x86_64/code/code_patterns.c',
  'x86_64/code/decode.c',
  'x86_64/code/decoder.c',
  'x86_64/code/dwarf_registers.c',
  'x86_64/code/go_convention.c',
  'x86_64/code/go_stack_switches.c',
  'x86_64/code/inferred_rows.c',
  'x86_64/code/liveness.c',
  'x86_64/code/marker_operand.c',
  'x86_64/code/plt_frame.c',
  'x86_64/code/pool_code.c',
  'x86_64/code/uprobe.c',
  'x86_64/jit/calls.c',
  'x86_64/jit/computation.c',
  'x86_64/jit/encode.c',
  'x86_64/jit/operands.c',
  'x86_64/jit/support.S',
  'x86_64/jit/support_control.c',
  'x86_64/jit/translate.c',
  'x86_64/patch/far_references.c',
  'x86_64/patch/sweep.c',
  'x86_64/patch/trampolines.c',
  'x86_64/patch/windows.c',
  'x86_64/providers/syscall_names.c',
  'x86_64/providers/syscall_signatures.c',
  'x86_64/target/code_step.c',
  'x86_64/target/ifunc_resolver.c',
  'x86_64/target/kernel_cpu.c',
  'x86_64/target/orc.c',
  'x86_64/target/page_tables.c',
  'x86_64/target/return_address.c',
  'x86_64/tools/faulting_instruction.c',
  'x86_64/tools/saved_trap.c',
)
sources += custom_target(
  output: 'syscall_names.inc',
  command: [find_program('x86_64/providers/list-syscalls'), compiler.cmd_array()],
  capture: true,
)

sources += files(
  'x86_64/ptrace/continuation.c',
  'x86_64/ptrace/continuation_stub.S',
  'x86_64/ptrace/inject.c',
  'x86_64/tools/exec_stub.c',
)

# These go into the guard library.
preload_sources = files('x86_64/preload/call_on_stack.S', 'x86_64/preload/dlopen.S')
