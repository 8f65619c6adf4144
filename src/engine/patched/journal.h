/* What a run of the process engine keeps in a process about its own patches: for its own detach, for whoever comes
 * after it has been killed, and for other runs that want probes in the same code.
 *
 *     a runtime mapping:   | journal | lock_count, data, owner | code | gate and probe stacks |
 *     a trampoline area:   | journal | hooks | patches | trampolines |
 *
 * Each instruction that a run has moved is preceded in its trampoline by a hook: room for a jump, which does nothing. A
 * later run that wants a probe there puts its own jump, or its uprobe, on the hook. So runs lie in layers, and a layer
 * stays, inert, for as long as another rests on it.
 *
 * A journal is the process's to forge, which gains it nothing: only its own memory is written. */
#pragma once

#include "base/table.h"
#include "machine/code.h"
#include "machine/patch.h"
#include "target/process/region.h"

/* The names of our memory files, by which /proc/PID/maps shows what any run has left in a process. */
#define DATA_FILE_NAME "fathom-data"
#define CODE_FILE_NAME "fathom-code"
#define DATA_MAPPING_NAME "/memfd:" DATA_FILE_NAME " (deleted)"
#define CODE_MAPPING_NAME "/memfd:" CODE_FILE_NAME " (deleted)"

#define JOURNAL_MAGIC UINT64_C(0x6c6e726a6d687466)
enum { JOURNAL_VERSION = 2 };
enum { JOURNAL_ROOM = 128 }; /* in the runtime mapping, before the support code */

struct journal {
    uint64_t magic, version;
    uint64_t size; /* of this mapping, with the private pages after it */
    uint64_t patch_count;
    /* Version 1 ends here. */
    uint64_t runtime; /* the start of its run's runtime mapping */
    uint64_t rank;    /* above that of every area that was there before */
    uint64_t module;  /* the start of the one that it patches */
    uint32_t hook_count;
    uint32_t rests_on_others;
};

struct runtime_mapping_journal {
    struct journal journal;
    uint64_t lock_count;
    uint64_t data, data_size;
    uint64_t owner; /* the address of rt_control.owner */
};

/* Bytes to write into the process. The journal has them in the order in which they are written. */
struct patch {
    uint64_t address;
    uint8_t length;
    uint8_t original[JUMP_SIZE], patched[JUMP_SIZE];
    bool is_semaphore; /* it adds one to a count, which others may change too */
};

struct patches {
    VECTOR_OF(struct patch);
};

/* The addresses count from the start of the area. */
struct journal_hook {
    int32_t original;
    uint32_t copy; /* where the probes before the instruction start */
    uint32_t place;
    uint32_t length; /* of the instruction; 0 if that has stayed where it was, and only the ways to it have moved */
};

struct journal_hooks {
    VECTOR_OF(struct journal_hook);
};

/* One mapping of code, with its journal as the present version has it. */
struct layer_part {
    struct region region;
    struct runtime_mapping_journal head;
    uint64_t hooks, patches; /* their addresses */
};

struct layer_parts {
    VECTOR_OF(struct layer_part);
};

struct process;

/* The highest rank first. */
MUST_CHECK struct error *journal_read_parts(struct process *process, const struct regions *regions, struct arena *arena,
                                            struct layer_parts *out);

static inline bool layer_part_is_runtime(const struct layer_part *part)
{
    return part->head.journal.size > part->region.end - part->region.start;
}

/* An instruction that other runs have moved. */
struct hook {
    uint64_t address; /* in the file */
    uint64_t copy;    /* where control goes in its place */
    uint64_t place;   /* the hook of the top layer */
    uint32_t length;
    bool is_taken;             /* by a uprobe */
    const struct region *area; /* that has the place */
};

struct hooks {
    struct table by_address;
    VECTOR_OF(struct hook *);
};

struct module;

/* Those in one module of the process. They live in `arena`, and refer to `parts`. */
struct hooks journal_find_hooks(struct process *process, const struct layer_parts *parts, const struct module *module,
                                struct arena *arena);

static inline const struct hook *hooks_at(const struct hooks *hooks, uint64_t address)
{
    return table_find(&hooks->by_address, &address, sizeof address);
}

/* Whether a run has a uprobe on one of the area's hooks. */
bool journal_has_uprobes(struct process *process, const struct layer_part *area);
