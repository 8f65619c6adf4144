/* The order in which other CPUs see accesses to memory. The BPF that we compile to has no barriers of its own. x86
 * keeps loads in order and stores in order, so only the compiler has to be held back. */
#pragma once

/* Loads before this are done before the loads after it. */
static inline void order_loads(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Loads and stores before this are seen before the stores after it. */
static inline void order_stores(void)
{
    __asm__ volatile("" ::: "memory");
}

/* In nanoseconds, many times as long as a store can wait to be seen by other CPUs. It waits only for its cache line and
 * those of the stores before it, and is flushed before its CPU turns to other work. */
enum { LONGEST_STORE_DELAY = 50000 };

#ifndef __bpf__
/* For each round of a loop that waits for another thread. */
static inline void spin_pause(void)
{
    __builtin_ia32_pause();
}
#endif
