/* Finds Go's runtime in a process, and its variables. A stripped file has no symbols for those, so each is sought among
 * the addresses that a small function of the runtime names, and known by what it holds. */
#pragma once

#include "image/go/go_table.h"
#include "image/go/layout.h"
#include "target/unwind/frame.h"

struct go_runtime {
    struct snapshot *snapshot;
    const struct module *module;
    const struct go_layout *layout;
    const char *problem; /* why nothing can be read of it, in words that start with "it"; or NULL */
    uint64_t reasons;    /* the address of its words for waits, once found */
};

/* False if the process has no Go in it. */
bool go_runtime_find(struct snapshot *snapshot, struct go_runtime *out);

/* The first address that `function` names and `fits` accepts; or 0. */
uint64_t go_runtime_variable(const struct go_runtime *runtime, const char *function,
                             bool (*fits)(const struct go_runtime *runtime, uint64_t address));
/* The same for a slice. Only an address is offered whose next word the function names too. */
uint64_t go_runtime_slice(const struct go_runtime *runtime, const char *function,
                          bool (*fits)(const struct go_runtime *runtime, uint64_t address));

struct go_records {
    VECTOR_OF(uint64_t);
};

/* The addresses of each runtime.m and each runtime.p, in the snapshot's arena. None, if they cannot be read. */
struct go_records go_runtime_threads(const struct go_runtime *runtime);
struct go_records go_runtime_processors(const struct go_runtime *runtime);

uint64_t go_runtime_word(const struct go_runtime *runtime, uint64_t address);
/* Whether there is a runtime.g at the address. */
bool go_runtime_is_goroutine(const struct go_runtime *runtime, uint64_t address);
/* The text of the string at `address`, cut short if it is long, in the snapshot's arena; or NULL. */
const char *go_runtime_string(const struct go_runtime *runtime, uint64_t address);
/* Of the descriptor at an address in the process. False for a type that was made at run time. */
bool go_runtime_type(const struct go_runtime *runtime, uint64_t address, struct go_type *out);
/* In the snapshot's arena; or NULL. */
const char *go_runtime_type_name(const struct go_runtime *runtime, uint64_t address);

/* NULL for code that is not in a table of Go's. */
const struct go_function *go_function_of(const struct snapshot *snapshot, uint64_t address);
/* The name of a frame's function, if that is Go's; or "". */
const char *go_frame_name(const struct frame *frame);
