/* The instructions that the guard library needs and C lacks. More are in arch/x86_64/preload/. */
#pragma once

#include <stdint.h>

/* A system call that does not pass through libc. `*fourth` is read back afterwards, since a tracer may change it. */
static inline long bare_call(long number, uint64_t first, uint64_t second, uint64_t third, uint64_t *fourth,
                             uint64_t fifth, uint64_t sixth)
{
    register uint64_t r10 __asm__("r10") = *fourth;
    register uint64_t r8 __asm__("r8") = fifth;
    register uint64_t r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number), "+r"(r10)
                     : "D"(first), "S"(second), "d"(third), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    *fourth = r10;
    return number;
}

/* Gives the registers of the function that calls this. */
static inline __attribute__((always_inline)) void read_own_frame(uint64_t *pc, uint64_t *sp, uint64_t *fp)
{
    __asm__ volatile("mov %%rbp, %0; mov %%rsp, %1; lea 0(%%rip), %%rax" : "=m"(*fp), "=m"(*sp), "=&a"(*pc));
}
