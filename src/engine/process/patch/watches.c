#include "engine/process/patch/watches.h"

#include "image/code/function_points.h"
#include "image/code/system_calls.h"
#include "image/elf/elf_symbols.h"
#include "probe/mailbox.h"
#include "probe/watched_calls.h"

#include <inttypes.h>

/* Where a C library has _Fork(), its fork() calls that. */
static const struct watched_function {
    unsigned kinds;
    enum rt_watch watch;
    const char *name, *otherwise;
} watched_functions[] = {
    {WATCHED_LOADER, RT_WATCH_LOADER, "_dl_debug_state"},
    {WATCHED_CHILDREN | WATCHED_SANDBOX, RT_WATCH_FORKED, "_Fork", "fork"},
    {WATCHED_CHILDREN | WATCHED_LEAVING, RT_WATCH_EXECVE, "execve"},
    {WATCHED_CHILDREN | WATCHED_LEAVING, RT_WATCH_EXECVEAT, "execveat"},
    {WATCHED_CHILDREN | WATCHED_LEAVING, RT_WATCH_FEXECVE, "fexecve"},
    {WATCHED_LEAVING, RT_WATCH_EXEC_FAILED, "execve"},
    {WATCHED_LEAVING, RT_WATCH_EXEC_FAILED, "execveat"},
    {WATCHED_LEAVING, RT_WATCH_EXEC_FAILED, "fexecve"},
};

static const struct watched_call {
    unsigned kind;
    enum rt_watched_call number;
    bool has_end; /* to be watched too */
    int32_t numbers_in_32_bits[2];
} watched_calls[] = {
    {WATCHED_MAPPINGS, RT_MMAP, true, {90, 192}},
    {WATCHED_MAPPINGS, RT_MPROTECT, true, {125}},
    {WATCHED_MAPPINGS, RT_MUNMAP, true, {91}},
    {WATCHED_MAPPINGS, RT_BRK, true, {45}},
    {WATCHED_MAPPINGS, RT_MREMAP, true, {163}},
    {WATCHED_MAPPINGS, RT_MADVISE, true, {219}},
    {WATCHED_MAPPINGS, RT_SHMAT, true, {397}},
    {WATCHED_MAPPINGS, RT_PKEY_MPROTECT, true, {380}},
    {WATCHED_MAPPINGS, RT_PROCESS_MADVISE, true, {440}},
    {WATCHED_SANDBOX, RT_MLOCKALL},
    {WATCHED_SANDBOX, RT_SETRLIMIT, true},
    {WATCHED_SANDBOX, RT_PRLIMIT, true},
    {WATCHED_SANDBOX, RT_CLONE},
    {WATCHED_SANDBOX, RT_PRCTL, false, {172}},
    {WATCHED_SANDBOX, RT_ARCH_PRCTL},
    {WATCHED_SANDBOX, RT_SECCOMP, false, {354}},
};

/* Islands take padding that a probe may need, so they are the second choice. */
static bool place(struct patch_plan *patch_plan, struct module_plan *plan, struct firing_site site,
                  bool (*add)(struct module_plan *, struct arena *, struct firing_site))
{
    plan->uses_islands = false;
    if (add(plan, &patch_plan->arena, site))
        return true;
    plan->uses_islands = true;
    return add(plan, &patch_plan->arena, site);
}

static bool watch_function(struct patch_plan *patch_plan, struct module_plan *plan, uint64_t address,
                           enum rt_watch watch)
{
    if (watch != RT_WATCH_FORKED && watch != RT_WATCH_EXEC_FAILED)
        return place(patch_plan, plan, (struct firing_site){address, watch}, module_plan_add);
    struct function function = function_examine(plan->module->image, address, &patch_plan->arena);
    VECTOR_EACH(exit, &function.exits)
        if (exit->code[exit->code_length - 1] == X86_RET &&
            !place(patch_plan, plan, (struct firing_site){exit->address, watch}, module_plan_add))
            return false;
    return !function.problem;
}

static struct error *watch_functions(struct patch_plan *patch_plan, const struct module *module, unsigned kinds,
                                     unsigned *found)
{
    for (size_t index = 0; index < COUNT_OF(watched_functions); index++) {
        const struct watched_function *function = &watched_functions[index];
        const struct elf_symbol *symbol =
            kinds & function->kinds ? elf_symbol_named(module->image, function->name) : NULL;
        if (kinds & function->kinds && !symbol && function->otherwise)
            symbol = elf_symbol_named(module->image, function->otherwise);
        if (!symbol || symbol->kind != ELF_SYMBOL_FUNCTION)
            continue;
        struct module_plan *plan = NULL;
        TRY(patch_plan_module(patch_plan, module, &plan));
        if (watch_function(patch_plan, plan, symbol->address, function->watch))
            *found |= kinds & function->kinds;
        else if (function->watch == RT_WATCH_LOADER)
            return error_new("cannot watch %s for the libraries that it loads", module->name);
    }
    return NULL;
}

/* NULL for a call that needs no watch. */
static const struct watched_call *find_call(const struct call_site *site, unsigned kinds)
{
    for (const struct watched_call *call = watched_calls; call < watched_calls + COUNT_OF(watched_calls); call++) {
        bool is_in_32_bits = site->number && (site->number == call->numbers_in_32_bits[0] ||
                                              site->number == call->numbers_in_32_bits[1]);
        if (kinds & call->kind && (site->number == CALL_SITE_ANY_NUMBER ||
                                   (site->is_32_bit ? is_in_32_bits : site->number == (int)call->number)))
            return call;
    }
    return NULL;
}

/* A watch needs the thread's stack, and a thread that is ending may unmap its own and then make only one more call. */
static bool goes_on_with_stack(const struct code_map *map, uint64_t address)
{
    enum { MOST_STEPS = 12 };
    struct x86_instruction instruction;
    for (unsigned step = 0; step < MOST_STEPS && code_map_decode(map, address, &instruction); step++) {
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL || instruction.flow == X86_STOPS)
            return false;
        if (instruction.flow != X86_GOES_ON || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            return true;
        address += instruction.decoded.length;
    }
    return true;
}

/* The C library's way to a call that can be cancelled stays in place, and none of those needs a watch. A call whose end
 * cannot be watched only keeps its pages from being read in place. */
static struct error *watch_call(struct patch_plan *patch_plan, const struct module *module,
                                const struct call_site *site, const struct watched_call *call)
{
    struct module_plan *plan = NULL;
    TRY(patch_plan_module(patch_plan, module, &plan));
    unsigned marks = code_map_marks(&plan->map, site->address);
    bool is_any = site->number == CALL_SITE_ANY_NUMBER;
    if (!(marks & CODE_STARTS) || (is_any && marks & CODE_STAYS))
        return NULL;
    const struct firing_site before = {site->address, site->is_32_bit ? RT_WATCH_32_BIT_CALL : RT_WATCH_CALL};
    if (!place(patch_plan, plan, before, module_plan_intercept))
        return error_new("cannot watch the system call at %s+0x%" PRIx64
                         ", which might install a seccomp filter or unmap what a probe reads",
                         module->name, site->address);
    uint64_t after = site->address + CALL_SITE_SIZE;
    if (!site->is_32_bit && (is_any || call->has_end) && goes_on_with_stack(&plan->map, after))
        place(patch_plan, plan, (struct firing_site){after, RT_WATCH_CALL_ENDED}, module_plan_add);
    return NULL;
}

struct error *watches_add(struct patch_plan *patch_plan, const struct module *module, unsigned kinds, unsigned *found)
{
    if (module->is_vdso)
        return NULL;
    if (!module->image)
        return error_new("cannot look for system calls in %s: %s", module->name, module->problem);
    VECTOR_EACH(site, system_call_sites_of(module->image)) {
        const struct watched_call *call = find_call(site, kinds);
        if (call)
            TRY(watch_call(patch_plan, module, site, call));
    }
    return watch_functions(patch_plan, module, kinds, found);
}
