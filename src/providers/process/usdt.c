/* The static probes that a process's authors put in it: python123:MODULE:FUNCTION:function-entry. */
#include "base/spelling.h"
#include "image/code/file_instruction.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/usdt_markers.h"
#include "providers/process/module_search.h"
#include "providers/process/omissions.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

/* One description in one module. */
struct matching {
    struct provider_context *context;
    struct search *search;
    const struct set_file *file;
    const struct module *module;
    struct omissions omissions;
    struct arena temporary;
};

static const char *with_dashes(const char *name, struct arena *arena)
{
    char *dashed = arena_string(arena, name);
    char *end = dashed;
    for (; *name; name++) {
        bool is_pair = name[0] == '_' && name[1] == '_';
        *end++ = is_pair ? '-' : *name;
        name += is_pair;
    }
    *end = '\0';
    return dashed;
}

static const char *function_name(const struct elf_symbol *symbol, struct arena *arena)
{
    if (symbol && symbol->kind == ELF_SYMBOL_COLD_PART)
        return arena_copy(arena, symbol->name, strstr(symbol->name, ".cold") - symbol->name);
    return symbol ? symbol->name : "";
}

static const char *type_of(const struct machine_operand *operand)
{
    static const char *const types[][2] = {
        {"uint8_t", "int8_t"}, {"uint16_t", "int16_t"}, {"uint32_t", "int32_t"}, {"uint64_t", "int64_t"}};
    return types[__builtin_ctz(operand->size)][operand->is_signed];
}

static void omit(struct matching *matching, const struct marker *marker, const char *reason)
{
    omissions_add(&matching->omissions, matching->context, matching->module,
                  with_dashes(marker->name, &matching->temporary), reason);
}

static void read_operands(struct matching *matching, const struct marker *marker, struct instruction_site *site)
{
    struct {
        VECTOR_OF(struct machine_operand);
    } operands = {0};
    char *rest = arena_string(&matching->temporary, marker->operands);
    for (const char *text = NULL; (text = strtok_r(NULL, " ", &rest));) {
        struct machine_operand operand;
        bool is_known = marker_read_operand(matching->module->image, marker->address, text, &operand);
        operand.is_lost = !is_known;
        if (!is_known)
            omit(matching, marker,
                 arena_format(&matching->temporary, "only arg%zu, which is at %s and cannot be read", operands.count,
                              text));
        VECTOR_PUSH(matching->context->arena, &operands, operand);
    }
    site->operands = operands.items;
    site->operand_count = operands.count;
}

/* A note is believed only if it points at a nop in the code, and at a counter in the data. */
static bool make_site(struct matching *matching, const struct marker *marker, struct site *out)
{
    struct elf_image *image = matching->module->image;
    const struct segment *text = elf_image_segment_at(image, marker->address);
    const struct segment *data = elf_image_segment_at(image, marker->semaphore);
    struct machine_instruction instruction;
    if (!text || !text->executable || !file_instruction_decode(image, marker->address, &instruction) ||
        instruction.operation != MACHINE_NOP) {
        omit(matching, marker, "its note does not point at a nop");
        return false;
    }
    if (marker->semaphore && (!data || !data->writable || marker->semaphore % sizeof(uint16_t))) {
        omit(matching, marker, "its semaphore is not in the file's data");
        return false;
    }

    *out = instruction_site_at(matching->context, matching->file, marker->address);
    struct instruction_site *site = &out->instruction;
    site->role = INSTRUCTION_MARKER;
    site->semaphore_offset = marker->semaphore ? segment_file_offset(data, marker->semaphore) : 0;
    site->code_length = elf_image_read(image, marker->address, site->code, instruction.length);
    const struct elf_symbol *function = elf_symbol_at(image, marker->address);
    site->function_offset = function ? (int64_t)(marker->address - function->address) : 0;
    site->function_size = function ? function->size : 0;
    read_operands(matching, marker, site);
    return true;
}

/* Sites can differ, as where one passes a constant: each argument gets the widest type that it has anywhere. */
static void type_arguments(struct probe *probe, struct arena *arena)
{
    VECTOR_EACH(site, &probe->sites)
        probe->argument_count = larger(probe->argument_count, site->instruction.operand_count);
    struct probe_argument *arguments = ARENA_ARRAY(arena, struct probe_argument, probe->argument_count);
    for (size_t index = 0; index < probe->argument_count; index++) {
        uint8_t widest = 0;
        VECTOR_EACH(site, &probe->sites) {
            if (index >= site->instruction.operand_count || site->instruction.operands[index].size <= widest)
                continue;
            widest = site->instruction.operands[index].size;
            arguments[index].type = type_of(&site->instruction.operands[index]);
        }
    }
    probe->arguments = arguments;
}

/* The markers of one name in one function, which make one probe. */
struct group {
    struct probe_name name;
    struct {
        VECTOR_OF(const struct marker *);
    } markers;
};

struct groups {
    VECTOR_OF(struct group *);
};

/* CPython 3.11 passes function__entry for a call from Python only on the slow path that `line` being enabled selects.
 */
static void add_python_switch(struct matching *matching, const struct marker *entry, struct sites *sites)
{
    struct elf_image *image = matching->module->image;
    if (!string_equals(entry->provider, "python") || !string_equals(entry->name, "function__entry"))
        return;
    const struct elf_symbol *symbol = elf_symbol_named(image, "Py_Version");
    uint32_t version = 0;
    if (!symbol || !elf_image_read(image, symbol->address, &version, sizeof version) || version >> 16 != 0x030b)
        return;
    VECTOR_EACH(marker, markers_of(image)) {
        struct site site;
        if (string_equals(marker->provider, "python") && string_equals(marker->name, "line") &&
            make_site(matching, marker, &site)) {
            site.instruction.condition = SITE_NEVER;
            site.instruction.operand_count = 0;
            VECTOR_PUSH(matching->context->arena, sites, site);
            return;
        }
    }
}

static const struct probe *probe_for(struct matching *matching, const struct group *group)
{
    struct provider_context *context = matching->context;
    struct arena *arena = context->arena;
    if (!context->state)
        context->state = ARENA_NEW(arena, struct table);
    const uintptr_t key[] = {(uintptr_t)matching->file->set, (uintptr_t)group->markers.items[0]};
    void **slot = table_slot(context->state, arena, key, sizeof key);
    if (*slot)
        return *slot;

    struct sites sites = {0};
    VECTOR_EACH(marker, &group->markers) {
        struct site site;
        if (make_site(matching, *marker, &site))
            VECTOR_PUSH(arena, &sites, site);
    }
    if (!sites.count)
        return NULL;
    add_python_switch(matching, group->markers.items[0], &sites);
    const struct probe_name *name = &group->name;
    struct probe *probe = provider_new_probe(
        context, (struct probe_name){arena_string(arena, name->provider), name->module,
                                     arena_string(arena, name->function), arena_string(arena, name->name)});
    probe->sites = sites;
    type_arguments(probe, arena);
    *slot = probe;
    return probe;
}

/* Looks at the symbols last, since most descriptions that come here are meant for other providers. */
static bool name_if_wanted(struct matching *matching, const struct marker *marker, struct probe_name *out)
{
    const struct probe_name *pattern = &matching->search->pattern;
    out->provider = scope_provider_name(matching->file->set, marker->provider, &matching->temporary);
    out->module = matching->module->name;
    out->name = with_dashes(marker->name, &matching->temporary);
    if (!field_matches(pattern->name, out->name) ||
        !scope_matches_markers(&matching->search->scope, matching->file->set, marker->provider))
        return false;
    module_symbols(matching->module, matching->context->warner);
    out->function = function_name(elf_symbol_at(matching->module->image, marker->address), &matching->temporary);
    return field_matches(pattern->function, out->function);
}

static void match_in_module(struct matching *matching)
{
    struct table by_name = {0};
    struct groups groups = {0};
    VECTOR_EACH(marker, markers_of(matching->module->image)) {
        struct probe_name name;
        if (!name_if_wanted(matching, marker, &name))
            continue;
        const char *key = arena_format(&matching->temporary, "%s:%s:%s", name.provider, name.function, name.name);
        struct group *group = table_get(&by_name, key);
        if (!group) {
            group = ARENA_NEW(&matching->temporary, struct group);
            group->name = name;
            table_put(&by_name, &matching->temporary, key, group);
            VECTOR_PUSH(&matching->temporary, &groups, group);
        }
        VECTOR_PUSH(&matching->temporary, &group->markers, marker);
    }
    VECTOR_EACH(group, &groups) {
        const struct probe *probe = probe_for(matching, *group);
        if (probe)
            search_add(matching->search, probe);
    }
}

static bool is_for_functions(const struct scope *scope)
{
    return (scope_is_of(scope, PID_PROVIDER) && string_starts_with(scope->pattern, PID_PROVIDER)) ||
           scope_is_of(scope, ALLOCATOR_PROVIDER) || scope_is_of(scope, PLOCKSTAT_PROVIDER) ||
           scope_is_of(scope, RUNTIME_PROVIDER);
}

static struct error *match(struct provider_context *context, struct search *search)
{
    if (!search->files.count || is_for_functions(&search->scope))
        return NULL;
    struct matching matching = {context, search};
    struct set_files files = search_modules(search, &matching.temporary);
    VECTOR_EACH(file, &files) {
        matching.file = file;
        matching.module = file->module;
        if (matching.module->image)
            match_in_module(&matching);
    }
    pid_t root = search->files.items->set->root;
    omissions_report(&matching.omissions, context,
                     arena_format(&matching.temporary, root ? "static probes of process %d" : "static probes", root));
    arena_free(&matching.temporary);
    return NULL;
}

/* Whether a file has the provider. If not, `spelling` is offered those that they have. */
static bool has_provider(const struct set_files *files, struct spelling *spelling)
{
    VECTOR_EACH(file, files) {
        if (!file->module->image)
            continue;
        VECTOR_EACH(marker, markers_of(file->module->image)) {
            if (field_matches(spelling->written, marker->provider))
                return true;
            spelling_consider(spelling, marker->provider);
        }
    }
    return false;
}

static const char *advise_on_provider(struct provider_context *context, const struct search *search)
{
    const struct scope *scope = &search->scope;
    struct spelling spelling = {.written = scope->pattern};
    bool is_present = has_provider(&search->files, &spelling);
    if (!scope->has_id)
        return is_present && field_is_literal(scope->pattern)
                   ? arena_format(context->arena, "name the process too: %s$target", scope->pattern)
                   : NULL;
    if (is_present || scope_is_ours(scope))
        return NULL;
    const char *id = search->pattern.provider + strlen(scope->pattern);
    if (!scope->sets.count)
        return arena_format(context->arena, "there is no such provider, and no program has the pid %s", id);
    spelling_consider(&spelling, PID_PROVIDER);
    if (spelling.best)
        return provider_suggest(context, arena_format(context->arena, "%s%s", spelling.best, id));
    return arena_format(context->arena, "process %s has no static probes of a provider %s", id, scope->pattern);
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    *out = (struct mismatch){FIELD_PROVIDER, advise_on_provider(context, search)};
    return out->advice != NULL;
}

const struct provider usdt_provider = {.match = match, .explain = explain};
