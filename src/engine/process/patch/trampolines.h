/* The patches of one module: which instructions are copied, the code that holds the copies, and the jumps to it. Each
 * processor implements this. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "engine/process/patch/windows.h"
#include "providers/probe.h"
#include "target/space.h"

/* An instruction that must no longer be run where it is, and its copy. Both are addresses in the process. */
struct counterpart {
    uint64_t original, copy;
};

struct counterparts {
    VECTOR_OF(struct counterpart);
};

/* What to fire before one instruction. */
struct firing_site {
    uint64_t address; /* of the probe, in the file: it may be that of an endbr64 just before */
    uint32_t site;
    bool is_frameless; /* its function has nothing on the stack there */
    uint32_t counter;  /* as in struct probed_instruction */
    enum site_filter filter;
    uint8_t awaited_register;
};

struct firings {
    VECTOR_OF(struct firing_site);
};

struct module_plan {
    const struct module *module;
    struct code_map map;
    struct windows windows;
    struct table sites; /* firings, by address in the file */
    size_t firing_count;
    bool uses_islands;
    struct {
        VECTOR_OF(uint64_t);
    } semaphores;  /* of its markers, as offsets in the file */
    uint64_t area; /* where the trampolines go in the process */
};

/* False if the instruction cannot be patched. */
bool module_plan_add(struct module_plan *plan, struct arena *arena, struct firing_site site);
/* The same for an instruction that cannot be moved: see windows_intercept(). Once for each. */
bool module_plan_intercept(struct module_plan *plan, struct arena *arena, struct firing_site site);

/* At most how many bytes trampolines_emit() makes. */
uint64_t trampolines_size(const struct module_plan *plan);

/* At most how many hooks. */
size_t trampolines_count_hooks(const struct module_plan *plan);

struct trampolines {
    struct patches patches;
    struct journal_hooks hooks; /* counted from `area` */
    bool rest_on_others;
    size_t code_start; /* addresses come before it */
};

/* `support` is the address of the support code in the process. */
struct trampolines trampolines_emit(const struct module_plan *plan, uint64_t support, struct arena *arena,
                                    struct text *code, struct counterparts *counterparts);
