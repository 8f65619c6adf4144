/* The system calls by which a process changes what its probes rely on: see probe/gate.h. */
#pragma once

enum rt_watched_call {
    /* Its mappings */
    RT_MMAP = 9,
    RT_MPROTECT = 10,
    RT_MUNMAP = 11,
    RT_BRK = 12,
    RT_MREMAP = 25,
    RT_MADVISE = 28,
    RT_SHMAT = 30,
    RT_PKEY_MPROTECT = 329,
    RT_PROCESS_MADVISE = 440,

    /* Its limits */
    RT_MLOCKALL = 151,
    RT_SETRLIMIT = 160,
    RT_PRLIMIT = 302,

    /* Its sandbox, and what %fs leads to */
    RT_CLONE = 56,
    RT_PRCTL = 157,
    RT_ARCH_PRCTL = 158,
    RT_SECCOMP = 317,
};
