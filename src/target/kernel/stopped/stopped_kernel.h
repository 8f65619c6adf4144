/* The kernel of a stopped machine, known from nothing but that machine's memory, none of which is trusted. */
#pragma once

#include "target/kernel/stopped/kernel_search.h"
#include "target/kernel/stopped/loaded_modules.h"

struct stopped_kernel {
    struct kernel_reader reader;
    struct loaded_modules modules;
    struct found_kernel found;
    const char *release;
};

/* The machine must outlive the result. A guest must have finished booting, or have panicked. */
MUST_CHECK struct error *stopped_kernel_open(struct stopped_machine *machine, const struct warner *warner,
                                             struct stopped_kernel **out);
void stopped_kernel_close(struct stopped_kernel *kernel);
/* Fails if the machine has been started again since, so that nothing is where it was. */
MUST_CHECK struct error *stopped_kernel_check_same(struct stopped_kernel *kernel);

struct stopped_cpu {
    struct kernel_cpu state;
    int number;            /* as the kernel counts; -1 if the kernel has not started this CPU */
    uint64_t per_cpu_base; /* what it adds to the address of a per-CPU variable */
    uint64_t task;         /* that it runs */
};

/* `index` is as the machine counts. */
MUST_CHECK struct error *stopped_kernel_cpu(struct stopped_kernel *kernel, size_t index, struct stopped_cpu *out);
/* These two leave a failure in the reader. The second gives the CPU's number, or -1. */
int stopped_kernel_possible_cpus(struct stopped_kernel *kernel);
int stopped_kernel_panicked_cpu(struct stopped_kernel *kernel);

/* These give at most `most` frames, and at least one. The task must not be running. */
MUST_CHECK struct error *stopped_kernel_cpu_stack(struct stopped_kernel *kernel, const struct kernel_cpu *cpu,
                                                  size_t most, struct arena *arena, struct kernel_stack *out);
MUST_CHECK struct error *stopped_kernel_task_stack(struct stopped_kernel *kernel, uint64_t task, struct arena *arena,
                                                   struct kernel_stack *out);
