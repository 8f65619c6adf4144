/* The numbers of the system calls that probes make or watch. This header is compiled both to BPF and natively. */
#pragma once

enum call_number {
    CALL_NONE = -1,
    CALL_OPEN = 2,
    CALL_MMAP = 9,
    CALL_MPROTECT = 10,
    CALL_MUNMAP = 11,
    CALL_BRK = 12,
    CALL_MREMAP = 25,
    CALL_MADVISE = 28,
    CALL_SHMAT = 30,
    CALL_GETPID = 39,
    CALL_CLONE = 56,
    CALL_VFORK = 58,
    CALL_CREAT = 85,
    CALL_GETUID = 102,
    CALL_GETGID = 104,
    CALL_SETUID = 105,
    CALL_SETGID = 106,
    CALL_GETPPID = 110,
    CALL_SETREUID = 113,
    CALL_SETREGID = 114,
    CALL_SETRESUID = 117,
    CALL_SETRESGID = 119,
    CALL_MLOCKALL = 151,
    CALL_PRCTL = 157,
    CALL_ARCH_PRCTL = 158,
    CALL_SETRLIMIT = 160,
    CALL_GETTID = 186,
    CALL_TKILL = 200,
    CALL_FUTEX = 202,
    CALL_CLOCK_GETTIME = 228,
    CALL_OPENAT = 257,
    CALL_UNSHARE = 272,
    CALL_PRLIMIT = 302,
    CALL_SETNS = 308,
    CALL_PROCESS_VM_READV = 310,
    CALL_PROCESS_VM_WRITEV = 311,
    CALL_SECCOMP = 317,
    CALL_PKEY_MPROTECT = 329,
    CALL_CLONE3 = 435,
    CALL_OPENAT2 = 437,
    CALL_PROCESS_MADVISE = 440,
};

/* Whether it can change the real user or group. */
static inline int call_sets_ids(int number)
{
    return number == CALL_SETUID || number == CALL_SETGID || number == CALL_SETREUID || number == CALL_SETREGID ||
           number == CALL_SETRESUID || number == CALL_SETRESGID;
}

/* The option of arch_prctl(), and which of clone()'s arguments is the new thread pointer. */
enum { SET_THREAD_POINTER = 0x1002, CLONE_THREAD_POINTER_ARGUMENT = 4 };

/* For the calls that change mappings or install a filter, when a 64-bit process makes them as a 32-bit one would. */
static inline enum call_number call_of_32_bit_number(int number)
{
    switch (number) {
    case 45:
        return CALL_BRK;
    case 90:
    case 192:
        return CALL_MMAP;
    case 91:
        return CALL_MUNMAP;
    case 125:
        return CALL_MPROTECT;
    case 163:
        return CALL_MREMAP;
    case 172:
        return CALL_PRCTL;
    case 219:
        return CALL_MADVISE;
    case 354:
        return CALL_SECCOMP;
    case 380:
        return CALL_PKEY_MPROTECT;
    case 397:
        return CALL_SHMAT;
    case 440:
        return CALL_PROCESS_MADVISE;
    default:
        return CALL_NONE;
    }
}
