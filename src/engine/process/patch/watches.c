#include "engine/process/patch/watches.h"

#include "engine/process/patch/sweep.h"
#include "image/code/function_points.h"
#include "image/code/system_calls.h"
#include "image/elf/elf_symbols.h"
#include "machine/system_calls.h"
#include "probe/mailbox.h"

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
    {WATCHED_NAMES, RT_WATCH_CALL_ENDED, "pthread_setname_np"},
    {WATCHED_NAMES, RT_WATCH_RENAMING, "pthread_setname_np"},
    {WATCHED_OPENERS, RT_WATCH_OPEN, "open"},
    {WATCHED_OPENERS, RT_WATCH_OPENAT, "openat"},
    {WATCHED_OPENERS, RT_WATCH_CREAT, "creat"},
};

static const struct watched_call {
    unsigned kind;
    enum call_number number;
    bool has_end; /* to be watched too */
} watched_calls[] = {
    {WATCHED_MAPPINGS, CALL_MMAP, true},
    {WATCHED_MAPPINGS, CALL_MPROTECT, true},
    {WATCHED_MAPPINGS, CALL_MUNMAP, true},
    {WATCHED_MAPPINGS, CALL_BRK, true},
    {WATCHED_MAPPINGS, CALL_MREMAP, true},
    {WATCHED_MAPPINGS, CALL_MADVISE, true},
    {WATCHED_MAPPINGS, CALL_SHMAT, true},
    {WATCHED_MAPPINGS, CALL_PKEY_MPROTECT, true},
    {WATCHED_MAPPINGS, CALL_PROCESS_MADVISE, true},
    {WATCHED_SANDBOX, CALL_MLOCKALL},
    {WATCHED_SANDBOX, CALL_SETRLIMIT, true},
    {WATCHED_SANDBOX, CALL_PRLIMIT, true},
    {WATCHED_SANDBOX, CALL_CLONE, true},
    {WATCHED_SANDBOX, CALL_CLONE3, true},
    {WATCHED_SANDBOX, CALL_VFORK, true},
    {WATCHED_NAMES, CALL_PRCTL, true},
    {WATCHED_NAMES, CALL_OPEN},
    {WATCHED_NAMES, CALL_CREAT},
    {WATCHED_NAMES, CALL_OPENAT},
    {WATCHED_NAMES, CALL_OPENAT2},
    {WATCHED_IDS, CALL_SETUID, true},
    {WATCHED_IDS, CALL_SETGID, true},
    {WATCHED_IDS, CALL_SETREUID, true},
    {WATCHED_IDS, CALL_SETREGID, true},
    {WATCHED_IDS, CALL_SETRESUID, true},
    {WATCHED_IDS, CALL_SETRESGID, true},
    {WATCHED_IDS, CALL_UNSHARE},
    {WATCHED_IDS, CALL_SETNS},
    {WATCHED_SANDBOX, CALL_PRCTL},
    {WATCHED_SANDBOX, CALL_ARCH_PRCTL},
    {WATCHED_SANDBOX, CALL_SECCOMP},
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

static bool is_at_return(enum rt_watch watch)
{
    return watch == RT_WATCH_FORKED || watch == RT_WATCH_EXEC_FAILED || watch == RT_WATCH_CALL_ENDED;
}

/* NULL if the module has none, or it needs no watch. */
static const struct elf_symbol *find_function(const struct module *module, const struct watched_function *function,
                                              unsigned kinds)
{
    const struct elf_symbol *symbol = kinds & function->kinds ? elf_symbol_named(module->image, function->name) : NULL;
    if (kinds & function->kinds && !symbol && function->otherwise)
        symbol = elf_symbol_named(module->image, function->otherwise);
    return symbol && symbol->kind == ELF_SYMBOL_FUNCTION ? symbol : NULL;
}

static bool watch_function(struct patch_plan *patch_plan, struct module_plan *plan, uint64_t address,
                           enum rt_watch watch)
{
    if (!is_at_return(watch))
        return place(patch_plan, plan, (struct firing_site){address, watch}, module_plan_add);
    struct function function = function_examine(plan->module->image, address, &patch_plan->arena);
    VECTOR_EACH(exit, &function.exits)
        if (code_map_is_return(&plan->map, exit->address) &&
            !place(patch_plan, plan, (struct firing_site){exit->address, watch}, module_plan_add))
            return false;
    return !function.problem;
}

static struct error *watch_functions(struct patch_plan *patch_plan, const struct module *module, unsigned kinds,
                                     unsigned *found)
{
    for (size_t index = 0; index < COUNT_OF(watched_functions); index++) {
        const struct watched_function *function = &watched_functions[index];
        const struct elf_symbol *symbol = find_function(module, function, kinds);
        if (!symbol && kinds & function->kinds & WATCHED_OPENERS && function->watch == RT_WATCH_OPEN)
            *found |= WATCHED_NOT_IDENTITY;
        if (!symbol)
            continue;
        struct module_plan *plan = NULL;
        TRY(patch_plan_module(patch_plan, module, &plan));
        if (watch_function(patch_plan, plan, symbol->address, function->watch))
            *found |= kinds & function->kinds;
        else if (function->kinds & WATCHED_OPENERS)
            *found |= WATCHED_NOT_IDENTITY;
        else if (function->watch == RT_WATCH_LOADER)
            return error_new("cannot watch %s for the libraries that it loads", module->name);
    }
    return NULL;
}

/* NULL for a call that needs no watch. */
static const struct watched_call *find_call(const struct call_site *site, unsigned kinds)
{
    int number = site->is_32_bit ? call_of_32_bit_number(site->number) : site->number;
    for (const struct watched_call *call = watched_calls; call < watched_calls + COUNT_OF(watched_calls); call++)
        if (kinds & call->kind && (site->number == CALL_SITE_ANY_NUMBER || number == call->number))
            return call;
    return NULL;
}

/* The C library's way to a call that can be cancelled stays in place, and of those only open() needs a watch. A watch
 * needs the thread's stack. A call whose end cannot be watched only keeps its pages from being read in place. */
static struct error *watch_call(struct patch_plan *patch_plan, const struct module *module,
                                const struct call_site *site, const struct watched_call *call, unsigned *kinds)
{
    struct module_plan *plan = NULL;
    TRY(patch_plan_module(patch_plan, module, &plan));
    unsigned marks = code_map_marks(&plan->map, site->address);
    bool is_any = site->number == CALL_SITE_ANY_NUMBER;
    if (is_any && marks & CODE_STAYS && *kinds & WATCHED_NAMES)
        *kinds |= WATCHED_OPENERS;
    if (!(marks & CODE_STARTS) || (is_any && marks & CODE_STAYS))
        return NULL;
    const struct firing_site before = {site->address, site->is_32_bit ? RT_WATCH_32_BIT_CALL : RT_WATCH_CALL};
    bool is_placed = place(patch_plan, plan, before, module_plan_intercept);
    if (!is_placed && !find_call(site, *kinds & ~(WATCHED_NAMES | WATCHED_IDS))) {
        *kinds |= WATCHED_NOT_IDENTITY;
        return NULL;
    }
    if (!is_placed)
        return error_new("cannot watch the system call at %s+0x%" PRIx64
                         ", which might install a seccomp filter or unmap what a probe reads",
                         module->name, site->address);
    uint64_t after = site->address + CALL_SITE_SIZE;
    if (!site->is_32_bit && (is_any || call->has_end) && code_map_needs_stack(&plan->map, after))
        place(patch_plan, plan, (struct firing_site){after, RT_WATCH_CALL_ENDED}, module_plan_add);
    return NULL;
}

void watches_expect(struct patch_plan *patch_plan, const struct module *module, unsigned kinds)
{
    if (module->is_vdso || !module->image)
        return;
    VECTOR_EACH(site, system_call_sites_of(module->image))
        if (find_call(site, kinds))
            code_map_cache_expect(patch_plan->code_map_cache, module->image, site->address);
    kinds |= kinds & WATCHED_NAMES && system_call_sites_of(module->image)->count ? WATCHED_OPENERS : 0;
    for (size_t index = 0; index < COUNT_OF(watched_functions); index++) {
        const struct elf_symbol *symbol = find_function(module, &watched_functions[index], kinds);
        if (!symbol)
            continue;
        code_map_cache_expect(patch_plan->code_map_cache, module->image, symbol->address);
        struct function function = function_examine(module->image, symbol->address, &patch_plan->arena);
        VECTOR_EACH(exit, &function.exits)
            code_map_cache_expect(patch_plan->code_map_cache, module->image, exit->address);
    }
}

struct error *watches_add(struct patch_plan *patch_plan, const struct module *module, unsigned kinds, unsigned *found)
{
    if (module->is_vdso)
        return NULL;
    if (!module->image)
        return error_new("cannot look for system calls in %s: %s", module->name, module->problem);
    watches_expect(patch_plan, module, kinds);
    VECTOR_EACH(site, system_call_sites_of(module->image)) {
        const struct watched_call *call = find_call(site, kinds);
        if (call)
            TRY(watch_call(patch_plan, module, site, call, &kinds));
    }
    *found |= kinds & WATCHED_NOT_IDENTITY;
    return watch_functions(patch_plan, module, kinds, found);
}
