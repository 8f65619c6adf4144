/* Where a program's own thread-local variables lie. */
#pragma once

#include <elf.h>
#include <stdint.h>

/* From the thread pointer to the start of a thread's copy of the program's PT_TLS segment. */
static inline int64_t thread_variables_offset(const Elf64_Phdr *segment)
{
    uint64_t padding = segment->p_align ? (0 - segment->p_vaddr - segment->p_memsz) & (segment->p_align - 1) : 0;
    return (int64_t)(0 - segment->p_memsz - padding);
}
