/* The processes in which other runs have patches, where a uprobe must go on a hook: see engine/patched/journal.h. */
#pragma once

#include "engine/kernel/state.h"
#include "engine/patched/journal.h"

struct patched_process {
    struct process *process;
    int lock;
    struct layer_parts parts;
};

struct patched_processes {
    const struct kernel_engine *engine;
    const struct probed_files *files;
    VECTOR_OF(struct patched_process);
    struct arena arena;
};

/* Finds all that the uprobes of these files could come to be in. No run changes its patches in the files until the
 * result is released. */
struct patched_processes patched_processes_take(const struct kernel_engine *engine, const struct probed_files *files);
void patched_processes_release(struct patched_processes *all);

/* NULL if it is not patched. */
const struct patched_process *patched_processes_find(const struct patched_processes *all, pid_t id);

/* The process's module of that file, which it may have reached by another mount; or NULL. */
const struct module *module_of_file(struct process *process, const struct probed_file *file);
