/* Entry to and return from the inlined copies of functions. Each copy has probes of its own, with its function's name.
 */
#include "arch/dwarf_registers.h"
#include "image/go/go_table.h"
#include "image/source/copy_points.h"
#include "image/unwind/unwind_table.h"
#include "machine/stack_frame.h"
#include "providers/process/function_sites.h"
#include "providers/process/pid_matching.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

static const char entry_name[] = "entry", return_name[] = "return", result_name[] = "result";

static bool matches_everything(const char *pattern)
{
    return !pattern[strspn(pattern, "*")];
}

/* Reading all the DWARF of the system's libraries would slow the start of every script. */
struct source_index *inlined_index_for(struct matching *matching, bool has_function)
{
    const struct module *module = matching->module;
    const struct probe_name *pattern = &matching->search->pattern;
    if (matching->context->options.copies == COPIES_OF_NONE || module->is_vdso)
        return NULL;
    bool is_go = go_functions_of(module->image)->count;
    const struct elf_image *described = module_find_debug_file(module)->image;
    bool is_wanted =
        module->is_program || described == module->image || !matches_everything(pattern->module) ||
        (has_function && !matches_everything(pattern->function) && matching->context->options.copies == COPIES_OF_ALL);
    if (!is_go && (!described || !is_wanted))
        return NULL;
    return module_source_index(module, matching->context->warner);
}

const char *source_name_matching(const struct source_name *name, const char *pattern)
{
    if (*name->name.written && field_matches(pattern, name->name.written))
        return name->name.written;
    return name->name.linked && *pattern == '_' && field_matches(pattern, name->name.linked) ? name->name.linked : NULL;
}

const char *inlined_origin(const struct source_scope *copy, struct arena *arena)
{
    const char *file = copy->called.file;
    if (!file)
        return arena_format(arena, "inlined in %s", copy->parent->name);
    return arena_format(arena, "inlined in %s at %s:%d", copy->parent->name,
                        strrchr(file, '/') ? strrchr(file, '/') + 1 : file, copy->called.line);
}

void matching_doubt(struct matching *matching, const struct probe *probe)
{
    omissions_add(&matching->doubts, matching->context, matching->module,
                  probe->copy ? probe->name.function
                              : arena_format(&matching->temporary, "%s:%s", probe->name.function, probe->name.name),
                  probe->origin);
}

static const struct copy_points *points_of(struct matching *matching, const struct source_function *function)
{
    struct arena *arena = matching->context->arena;
    void **slot = table_slot(&matching->state->copy_points, arena, &function, sizeof(void *));
    *slot = *slot ?: copy_points_find(function, arena);
    return *slot;
}

/* Returns whether each site has a position. */
static bool add_sites(struct matching *matching, const struct source_function *function,
                      const struct copy_point_list *points, enum instruction_role role, struct probe *probe)
{
    bool is_placed = true;
    VECTOR_EACH(point, points) {
        SCOPED(arena_free) struct arena arena = {0};
        struct site site =
            function_site_at(matching->context, matching->file, &function->graph.function, &point->point, role);
        struct instruction_site *instruction = &site.instruction;
        struct unwind_rule rule = unwind_rule_at(matching->module->image, point->point.address, &arena);
        bool has_rule = rule.kind == UNWIND_KIND_DIRECT;
        instruction->is_tail_call = false;
        instruction->convention = RT_CONVENTION_LOCATED;
        instruction->scope = probe->copy;
        instruction->stands_for = point->stands_for;
        instruction->order = point->order;
        instruction->position_register = has_rule ? register_of_dwarf(rule.base) : REGISTER_SP;
        instruction->position_offset = (has_rule ? rule.offset - ENTRY_SP_TO_CFA : 0) - (int32_t)probe->copy->depth;
        is_placed &= has_rule;
        VECTOR_PUSH(matching->context->arena, &probe->sites, site);
    }
    return is_placed;
}

struct copy {
    const struct source_function *function;
    const struct source_scope *scope;
    const struct copy_points *points;
    const char *name;
};

static struct probe *probe_for(struct matching *matching, const struct copy *copy, const char *role,
                               const struct probe *entry)
{
    struct provider_context *context = matching->context;
    const uintptr_t key[] = {(uintptr_t)matching->file->set, (uintptr_t)copy->scope, (uintptr_t)copy->name,
                             (uintptr_t)role};
    struct probe **slot = (struct probe **)table_slot(&matching->state->probes, context->arena, key, sizeof key);
    if (*slot) {
        (*slot)->is_unasked &= !matching->names_one_function;
        return *slot;
    }
    struct probe *probe = *slot =
        provider_new_probe(context, (struct probe_name){matching->provider, matching->module->name, copy->name, role});
    probe->is_unasked = !matching->names_one_function;
    probe->module = matching->module;
    probe->function_address = copy->function->address;
    probe->flow = entry ? PROBE_FLOW_RETURN : PROBE_FLOW_CALL;
    probe->copy = copy->scope;
    probe->entry = entry;
    probe->origin = inlined_origin(copy->scope, context->arena);
    bool is_placed = add_sites(matching, copy->function, entry ? &copy->points->returns : &copy->points->entries,
                               entry ? INSTRUCTION_RETURN : INSTRUCTION_ENTRY, probe);
    probe->lacks_end = entry && (!copy->points->has_end || !is_placed);
    if (probe->lacks_end)
        probe->sites.count = 0;
    return probe;
}

static void match_copy(struct matching *matching, const struct copy *copy)
{
    struct search *search = matching->search;
    if (copy->points->problem)
        (matching->names_one_function ? omissions_add : omissions_add_unasked)(
            &matching->omissions, matching->context, matching->module, copy->name,
            arena_format(&matching->temporary, "%s, where %s", inlined_origin(copy->scope, &matching->temporary),
                         copy->points->problem));
    if (!copy->points->entries.count)
        return;
    const struct probe *entry = probe_for(matching, copy, entry_name, NULL);
    if (field_matches(search->pattern.name, "entry"))
        search_add(search, entry);
    const struct probe *leaving =
        field_matches(search->pattern.name, "return") ? probe_for(matching, copy, return_name, entry) : NULL;
    if (leaving && (leaving->sites.count || leaving->lacks_end))
        search_add(search, leaving);
    if (string_equals(search->pattern.name, result_name))
        search_add(search, probe_for(matching, copy, result_name, entry));
    if (copy->points->is_doubtful)
        matching_doubt(matching, entry);
}

static void match_name(struct matching *matching, struct inlined_search *search, const struct source_name *source,
                       const char *name)
{
    void **done = table_slot(&search->done, &matching->temporary, &source, sizeof(void *));
    if (*done)
        return;
    *done = search;
    VECTOR_EACH(host, &source->callers) {
        const struct source_function *function = source_function_of(search->index, *host);
        const struct copy_points *points = points_of(matching, function);
        VECTOR_EACH(scope, &function->scopes)
            if (scope->parent && source_scope_is_of(scope, source))
                match_copy(matching, &(struct copy){function, scope, &points[scope - function->scopes.items], name});
    }
}

void inlined_match_function(struct matching *matching, struct inlined_search *search, uint64_t address,
                            const char *name)
{
    const struct source_host *host = search->index ? source_host_at(search->index, address) : NULL;
    if (host)
        match_name(matching, search, host->name,
                   string_equals(name, host->name->name.written) ? host->name->name.written : name);
}

void inlined_match_rest(struct matching *matching, struct inlined_search *search)
{
    const char *pattern = matching->search->pattern.function;
    if (!search->index || (matching->context->options.copies == COPIES_OF_CALLED && matches_everything(pattern)))
        return;
    VECTOR_EACH(source, &search->index->names) {
        const char *name = (*source)->callers.count ? source_name_matching(*source, pattern) : NULL;
        if (name)
            match_name(matching, search, *source, name);
    }
}
