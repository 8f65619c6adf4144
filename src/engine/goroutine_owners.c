#include "engine/goroutine_owners.h"

#include "image/code/function_points.h"
#include "image/go/conventions.h"
#include "image/go/layout.h"
#include "probe/goroutine.h"
#include "target/space.h"

#include <string.h>

static const char ending_name[] = "runtime.goexit1";

static bool is_go(const struct module *module)
{
    return module->image && elf_image_is_go(module->image) && !go_layout_of(module->image)->problem;
}

uint32_t goroutine_owners_layout(const struct plan *plan, const struct module *module)
{
    if (!plan->goroutine_owners || !is_go(module))
        return 0;
    const struct go_layout *layout = go_layout_of(module->image);
    const struct rt_go_layout row = {layout->g.goid, layout->g.m, layout->m.curg, go_thread_offset(module->image)};
    return storage_share(&plan->compilation->storage, plan->compilation->arena, &row, sizeof row);
}

/* The other probes in the kernel can pair one thread's firings across a change of goroutine, of thread or of program.
 */
static bool fires_in_goroutine(const struct enabled_probe *enabled)
{
    enum site_kind kind = enabled_kind(enabled);
    return kind == SITE_SAMPLE || ((kind == SITE_SYSCALL_ENTRY || kind == SITE_SYSCALL_RETURN) &&
                                   !string_starts_with(enabled->probe->name.function, "exec"));
}

/* A goroutine owns a variable that a probe in a process uses, or that only system calls and samples do. */
static bool *find_owned(const struct plan *plan, bool *has_any)
{
    const struct compilation *compilation = plan->compilation;
    size_t count = compilation->program->variables.count;
    bool *is_owned = ARENA_ARRAY(compilation->arena, bool, compilation->storage.virtual_time_variable + 1);
    SCOPED(memory_release) bool *is_of_thread = memory_allocate(count + 1, sizeof *is_of_thread);
    VECTOR_EACH(enabled, &plan->probes) {
        VECTOR_EACH(clause, &(*enabled)->clauses) {
            VECTOR_EACH(variable, &compilation->clauses[*clause].variables) {
                is_owned[*variable] |= enabled_is_in_process(*enabled);
                is_of_thread[*variable] |= !fires_in_goroutine(*enabled);
            }
        }
    }
    VECTOR_EACH(variable, &compilation->program->variables) {
        bool *owned = &is_owned[(*variable)->index];
        *owned = (*variable)->scope == SCOPE_THREAD && (*owned || !is_of_thread[(*variable)->index]);
        is_owned[compilation->storage.has_arrays_variable] |= *owned && (*variable)->keys.count;
        *has_any |= *owned;
    }
    return is_owned;
}

static const struct module *go_module_of_process(struct process *process)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if (is_go(*module))
            return *module;
    return NULL;
}

static bool has_go(const struct plan *plan, const struct process_sets *sets)
{
    struct process *process = NULL;
    for (size_t index = 0; (process = processes_at(sets->processes, index)); index++)
        if (go_module_of_process(process))
            return true;
    VECTOR_EACH(enabled, &plan->probes)
        if (enabled_kind(*enabled) == SITE_INSTRUCTION &&
            is_go((*enabled)->probe->sites.items->instruction.file->module))
            return true;
    return false;
}

static bool may_meet_programs(const struct plan *plan, const struct process_sets *sets)
{
    bool awaits = false;
    VECTOR_EACH(enabled, &plan->probes)
        awaits |= enabled_kind(*enabled) == SITE_AWAITED;
    bool is_all_matched = true;
    VECTOR_EACH(request, &plan->compilation->program->requests)
        is_all_matched &= request->is_matched;
    return awaits && (!is_all_matched || process_sets_are_many(sets));
}

void goroutine_owners_plan(struct plan *plan, const struct process_sets *sets)
{
    struct storage *storage = &plan->compilation->storage;
    bool has_use = plan->compilation->program->needs & NEED_GOROUTINE;
    const bool *is_owned = find_owned(plan, &has_use);
    plan->has_go = has_use && has_go(plan, sets);
    if (!plan->has_go && !(has_use && may_meet_programs(plan, sets)))
        return;
    SCOPED(text_free) struct text row = {0};
    text_repeat(&row, 0, sizeof(struct rt_goroutine_owners));
    text_append(&row, is_owned, storage->virtual_time_variable + 1);
    plan->goroutine_owners = storage_add(storage, row.bytes, row.length);
    plan->goroutine_variables = is_owned;
    struct process *process = NULL;
    for (size_t index = 0; (process = processes_at(sets->processes, index)); index++) {
        const struct module *module = go_module_of_process(process);
        uint64_t entry = module ? (uint64_t)process_id(process) << 32 | goroutine_owners_layout(plan, module) : 0;
        size_t place = process_id(process) % (sizeof(struct rt_goroutine_owners) / sizeof entry) * sizeof entry;
        if (entry)
            memcpy(storage->data.bytes + plan->goroutine_owners + place, &entry, sizeof entry);
    }
}

static bool has_variables(const struct plan *plan)
{
    VECTOR_EACH(variable, &plan->compilation->program->variables)
        if (plan->goroutine_owners && plan->goroutine_variables[(*variable)->index])
            return true;
    return false;
}

static bool has_probe_in(const struct plan *plan, const struct module *module, pid_t process)
{
    VECTOR_EACH(enabled, &plan->probes) {
        const struct site_file *file =
            enabled_kind(*enabled) == SITE_INSTRUCTION ? (*enabled)->probe->sites.items->instruction.file : NULL;
        if (file && file->module->image == module->image &&
            (!process_set_is_single(file->set) || file->set->root == process))
            return true;
    }
    return false;
}

struct error *goroutine_owners_watch_ends(struct plan *plan, const struct process_sets *sets, struct catalog *catalog)
{
    struct arena *arena = plan->compilation->arena;
    struct process *process = NULL;
    for (size_t index = 0; has_variables(plan) && (process = processes_at(sets->processes, index)); index++) {
        const struct module *module = go_module_of_process(process);
        if (!module || has_probe_in(plan, module, process_id(process)))
            continue;
        struct probe_name name = {arena_format(arena, "pid%d", process_id(process)),
                                  module->is_program ? "a.out" : module->name, ending_name, "entry"};
        struct probes found = {0};
        TRY(catalog_match(catalog, &name, arena, &found));
        if (found.count)
            plan_enable(plan, found.items[0], NULL, 0)->is_hidden = true;
    }
    return NULL;
}

bool goroutine_owners_end_site(const struct plan *plan, const struct site_file *file, struct instruction_site *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct elf_image *image = file->module->image;
    const struct go_function *ending =
        has_variables(plan) && is_go(file->module) ? go_function_named(image, ending_name) : NULL;
    struct function function = ending ? function_examine(image, ending->entry, &arena) : (struct function){0};
    if (!ending || function.problem)
        return false;
    uint64_t address = function.entry.address;
    *out = (struct instruction_site){file, segment_file_offset(elf_image_segment_at(image, address), address), address,
                                     INSTRUCTION_GOROUTINE_END, .code_length = function.entry.code_length};
    memcpy(out->code, function.entry.code, sizeof out->code);
    return true;
}
