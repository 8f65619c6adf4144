#include "tools/profile/allocations_script.h"

#define IN_C_LIBRARY(probe) "pid$target:libc.so.6:" probe ", pid$target:ld-musl*:" probe
#define REALLOCS IN_C_LIBRARY("realloc:entry")
#define FREES IN_C_LIBRARY("free:entry")
#define MALLOCS IN_C_LIBRARY("malloc:entry") ", pid$target:libc.so.6:calloc:entry,\n" REALLOCS

enum { NODE_STEPS = 16 };

static const char probes[] =
    "runtime$target:::java-allocate, runtime$target:::go-span, runtime$target:::go-large, "
    "runtime$target:::node-first-page,\n"
    "runtime$target:::node-page, runtime$target:::node-large-done, runtime$target:::node-block-done,\n" MALLOCS
    ",\n" IN_C_LIBRARY("mmap:entry");

/* clang-format off */
static const char *const common[] = {"PROBES", probes, "MALLOCS", MALLOCS, "REALLOCS", REALLOCS, "FREES", FREES, NULL};
static const char *const of_pools[] = {
    "LOOKS", "runtime$target:::python-block-free",
    "IS_SAMPLE", "this->bytes",
    "BLOCK", "py_pooled[pid, 0]",
    "HASH", "py_pooled[pid, 1]",
    "BYTES", "128 << 10",
    NULL,
};
static const char *const of_c_library[] = {
    "LOOKS", FREES ",\n" MALLOCS,
    "IS_SAMPLE", "(this->bytes && probename == \"entry\")",
    "BLOCK", "self->py_block",
    "HASH", "self->py_hash",
    "BYTES", "self->py_bytes",
    NULL,
};
/* clang-format on */

/* D has no loops and no functions, so some parts come more than once. */
static const struct part {
    const char *file;
    const char *const *values;
    unsigned times;
} parts[] = {
    {"memory.d", common, 1},
    {"go-types.d", common, 1},
    {"node-objects.d", common, 1},
    {"profile-alloc.d", common, 1},
    {"profile-alloc-python.d", common, 1},
    {"profile-alloc-python-look.d", of_pools, 1},
    {"profile-alloc-python-look.d", of_c_library, 1},
    {"profile-alloc-python-keep.d", common, 1},
    {"profile-alloc-node.d", common, 1},
    {"profile-alloc-node-step.d", common, NODE_STEPS},
    {"profile-alloc-node-types.d", common, 1},
};

const char *allocations_script(const struct targets *targets, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++)
        for (unsigned index = 0; index < part->times; index++)
            script_run_add_script(&script, part->file, part->values);
    return targets_adapt_script(targets, text_string(&script), arena);
}

bool allocations_probe_is_frequent(const struct probe_name *probe)
{
    return string_starts_with(probe->name, "python-block") || string_equals(probe->name, "result") ||
           string_equals(probe->function, "free");
}
