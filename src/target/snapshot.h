/* A process at one moment: its threads, its memory and its modules. A live process (target/live_snapshot.h) and a core
 * file (target/core/core_file.h) both give one, so whatever reads it serves both. Nothing in it is trusted. */
#pragma once

#include "arch/decoder.h"
#include "base/table.h"
#include "image/dwarf/expression.h"
#include "image/elf/debug_file.h"
#include "machine/thread_control_block.h"
#include "machine/thread_registers.h"
#include "target/process/region.h"
#include "target/space.h"

#include <signal.h>

enum { THREAD_NAME_SIZE = 16 };

struct process;

struct thread {
    pid_t id;
    pid_t inner_id; /* as the process itself knows it, which in a container differs */
    char name[THREAD_NAME_SIZE];
    enum {
        REGISTERS_NONE,
        REGISTERS_OF_CALL, /* the pc, the stack pointer and a system call's number and arguments, from /proc */
        REGISTERS_ALL,
    } extent;
    struct user_regs_struct registers;
    bool is_uninterruptible; /* and stayed so when asked to stop */
};

struct threads {
    VECTOR_OF(struct thread);
};

enum file_match { FILE_MATCHES, FILE_UNVERIFIED, FILE_DIFFERS, FILE_MISSING };

/* Whether the file that stands for a module is the one that the process had loaded. */
struct module_identity {
    const struct module *module;
    const char *build_id; /* or NULL */
    enum file_match match;
};

/* A goroutine that `dump` had seen in one wait for a lock for so many nanoseconds, when it took the core; or zeros. */
struct seen_wait {
    uint64_t goroutine, duration;
};

/* The exception at which `dump` has stopped the first thread; or zeros. */
struct raised {
    enum { RAISED_NONE, RAISED_THROWN, RAISED_UNHANDLED } kind;
    uint64_t address; /* of its object; or 0 if the thread's state has it */
};

struct snapshot {
    pid_t id;
    const char *command;
    struct process *process; /* NULL for a core file */
    struct space *space;
    struct threads threads;
    siginfo_t signal;       /* that is killing the first thread; si_signo is 0 for none */
    bool is_job_stopped;    /* by SIGSTOP or its kin */
    uint64_t time;          /* by the process's own CLOCK_MONOTONIC; 0 in a core that is not Fathom's */
    struct regions regions; /* by rising address */
    struct {
        VECTOR_OF(struct module_identity);
    } identities;
    struct seen_wait seen_wait;
    struct raised raised;
    struct strings problems; /* what is missing, in sentences for the user */
    struct table pages;      /* those read so far, by address */
    struct table code_rules; /* what target/unwind/code_step.h has found, by address */
    struct arena arena;
};

void snapshot_destroy(struct snapshot *snapshot);
/* For SCOPED. */
void snapshot_release(struct snapshot **snapshot);

/* Reads all of the bytes, or fails. Each page is read once, and kept. */
bool snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t length);
/* An integer of `size` bytes, or 0 if it cannot be read. */
uint64_t snapshot_integer(struct snapshot *snapshot, uint64_t address, size_t size);
/* At most `limit` characters, in the snapshot's arena; NULL if none can be read. */
const char *snapshot_string(struct snapshot *snapshot, uint64_t address, size_t limit);
struct memory_reader snapshot_reader(struct snapshot *snapshot);

/* The instruction at `address`. */
bool snapshot_decode(struct snapshot *snapshot, uint64_t address, struct machine_instruction *out);

const struct region *snapshot_region_at(const struct snapshot *snapshot, uint64_t address);
bool snapshot_is_code(const struct snapshot *snapshot, uint64_t address);
/* The address of a symbol in the first module whose own file defines it, or 0. */
uint64_t snapshot_find_symbol(const struct snapshot *snapshot, const char *name);

/* Has one of its threads change places with the first. */
void snapshot_put_first(struct snapshot *snapshot, const struct thread *thread);

struct registers thread_dwarf_registers(const struct thread *thread);
/* The number of the system call that the thread sleeps in, or -1. */
long thread_unfinished_call(const struct thread *thread);
void thread_call_arguments(const struct thread *thread, uint64_t out[ARGUMENT_REGISTERS]);
