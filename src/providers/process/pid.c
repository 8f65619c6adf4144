/* Entry to and return from the functions of processes: pid123:MODULE:FUNCTION:entry.
 *
 * A probe is a name for an address. One description yields one probe for each address, however many of its names match,
 * so that nothing fires twice. Two descriptions that name an address differently yield two probes. */
#include "base/spelling.h"
#include "image/elf/clone_names.h"
#include "image/elf/unnamed_functions.h"
#include "image/go/go_table.h"
#include "providers/process/function_sites.h"
#include "providers/process/pid_matching.h"
#include "target/symbols/ifunc.h"
#include "target/symbols/module_debug_info.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct candidate {
    const struct elf_symbol *symbol;
    const char *name; /* as the description has it: demangled or not */
    uint64_t address; /* in the file */
    bool is_reshaped; /* it is a clone under its function's name, and may have other parameters */
};

struct candidates {
    VECTOR_OF(struct candidate);
};

static const char *const role_names[] = {[INSTRUCTION_ENTRY] = "entry", [INSTRUCTION_RETURN] = "return"};

static const char result_name[] = "result"; /* no wildcard matches it */

static struct pid_state *state_of(struct provider_context *context)
{
    if (!context->state)
        context->state = ARENA_NEW(context->arena, struct pid_state);
    return context->state;
}

static const struct function *function_at(struct provider_context *context, struct elf_image *image, uint64_t address)
{
    const uint64_t key[] = {(uintptr_t)image, address};
    void **slot = table_slot(&state_of(context)->functions, context->arena, key, sizeof key);
    if (!*slot) {
        struct function function = function_examine(image, address, context->arena);
        *slot = arena_copy(context->arena, &function, sizeof function);
    }
    return *slot;
}

static bool is_function(const struct elf_symbol *symbol)
{
    return symbol->kind == ELF_SYMBOL_FUNCTION || symbol->kind == ELF_SYMBOL_INDIRECT;
}

/* The symbol's name if the pattern matches it, preferably demangled; or NULL. */
static const char *matching_name(const struct module *module, const struct elf_symbol *symbol, const char *pattern)
{
    const char *demangled = elf_symbol_demangled(module->image, symbol);
    if (field_matches(pattern, demangled))
        return demangled;
    bool may_be_mangled = demangled != symbol->name && string_starts_with(pattern, "_");
    return may_be_mangled && field_matches(pattern, symbol->name) ? symbol->name : NULL;
}

/* The name of the function that the symbol is a clone of, if the pattern matches that; or NULL. Without DWARF, a
 * wildcard leaves a clone its own name, under which its arguments are as they come. */
static const char *matching_original(struct matching *matching, const struct elf_symbol *symbol, const char *pattern)
{
    struct elf_image *image = matching->module->image;
    const char *names[] = {elf_symbol_demangled(image, symbol), symbol->name};
    if (matching->context->options.copies == COPIES_OF_NONE || !clone_name_read(symbol->name).length ||
        go_function_at(image, symbol->address) ||
        (!module_find_debug_file(matching->module)->image && matching_name(matching->module, symbol, pattern)))
        return NULL;
    for (size_t index = 0; index < COUNT_OF(names) - (*pattern != '_'); index++) {
        size_t length = clone_name_read(names[index]).length ?: strlen(names[index]);
        if (!field_matches(pattern, arena_copy(&matching->temporary, names[index], length)))
            continue;
        struct arena *arena = matching->context->arena;
        void **kept = table_slot(&matching->state->originals, arena, names[index], length);
        return *kept = *kept ?: arena_copy(arena, names[index], length);
    }
    return NULL;
}

static bool is_in_vdso(struct process *process, const char *name)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_vdso && (*module)->image)
            return elf_symbol_named((*module)->image, name + strspn(name, "_")) != NULL;
    return false;
}

/* Finds the code that runs when the symbol is called. Gives why it cannot, or NULL. */
static const char *locate(struct process *process, const struct module *module, struct candidate *candidate)
{
    candidate->address = candidate->symbol->address;
    if (candidate->symbol->kind != ELF_SYMBOL_INDIRECT)
        return NULL;
    if (!process)
        return "is an IFUNC in a file that no process has loaded";
    uint64_t chosen = ifunc_resolve(process_space(process), module, candidate->address);
    if (chosen >= module->start && chosen < module->end) {
        candidate->address = chosen - module->bias;
        return NULL;
    }
    if (is_in_vdso(process, candidate->symbol->name))
        return "runs in the vDSO";
    return chosen ? "is an IFUNC that leads to another module" : "is an IFUNC whose choice cannot be told";
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *first = left;
    const struct candidate *second = right;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    int order = elf_symbol_compare_names(first->symbol, second->symbol);
    return order ? order : (first->symbol > second->symbol) - (first->symbol < second->symbol);
}

static void omit_function(struct matching *matching, const char *name, const char *reason)
{
    if (matching->names_one_function)
        omissions_add(&matching->omissions, matching->context, matching->module, name, reason);
    else
        omissions_add_unasked(&matching->omissions, matching->context, matching->module, name, reason);
}

/* Aliases have one resolver. These are different functions, for which the library has chosen the same code. */
static void tell_of_twin(struct matching *matching, const struct elf_symbols *symbols,
                         const struct candidate *candidate)
{
    struct provider_context *context = matching->context;
    const uint64_t key[] = {(uintptr_t)matching->module->image, candidate->address};
    void **told = table_slot(&state_of(context)->twins, context->arena, key, sizeof key);
    if (*told)
        return;
    *told = context;
    VECTOR_EACH(symbol, symbols) {
        struct candidate other = {symbol};
        if (symbol->kind != ELF_SYMBOL_INDIRECT || symbol->address == candidate->symbol->address ||
            symbol->name[0] == '_' || locate(matching->file->process, matching->module, &other) ||
            other.address != candidate->address)
            continue;
        warn_user(context->warner, "%s`%s runs the same code as %s, whose calls fire its probes too",
                  matching->module->name, candidate->name, symbol->name);
        return;
    }
}

static void add_candidates(struct matching *matching, const struct elf_symbols *symbols, const char *pattern,
                           struct candidates *out)
{
    VECTOR_EACH(symbol, symbols) {
        if (!is_function(symbol))
            continue;
        struct candidate candidate = {symbol,
                                      strchr(symbol->name, '.') ? matching_original(matching, symbol, pattern) : NULL};
        candidate.is_reshaped = candidate.name && clone_name_read(symbol->name).is_reshaped;
        candidate.name = candidate.name ?: matching_name(matching->module, symbol, pattern);
        if (!candidate.name)
            continue;
        const char *problem = locate(matching->file->process, matching->module, &candidate);
        if (problem)
            omit_function(matching, candidate.name, problem);
        else
            VECTOR_PUSH(&matching->temporary, out, candidate);
        if (!problem && symbol->kind == ELF_SYMBOL_INDIRECT && matching->names_one_function)
            tell_of_twin(matching, symbols, &candidate);
    }
}

/* By address, and at one address the best name first. */
static struct candidates find_candidates(struct matching *matching, const char *pattern)
{
    struct candidates candidates = {0};
    struct elf_image *image = matching->module->image;
    add_candidates(matching, module_symbols(matching->module, matching->context->warner), pattern, &candidates);
    if (string_starts_with(pattern, UNNAMED_PREFIX) ||
        (matching->context->options.with_unnamed && !field_is_literal(pattern)))
        add_candidates(matching, unnamed_functions_of(image), pattern, &candidates);
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, compare_candidates);
    return candidates;
}

static struct site make_site(struct matching *matching, const struct candidate *candidate,
                             const struct function *function, const struct function_point *point,
                             enum instruction_role role)
{
    struct site site = function_site_at(matching->context, matching->file, function, point, role);
    if (candidate->is_reshaped && role == INSTRUCTION_ENTRY)
        site.instruction.convention = RT_CONVENTION_LOCATED;
    return site;
}

static const struct probe *probe_for(struct matching *matching, const struct candidate *candidate,
                                     const struct function *function, enum instruction_role role)
{
    struct provider_context *context = matching->context;
    const uintptr_t key[] = {(uintptr_t)matching->file->set, (uintptr_t)candidate->symbol, (uintptr_t)candidate->name,
                             role};
    void **slot = table_slot(&state_of(context)->probes, context->arena, key, sizeof key);
    struct probe *probe = *slot;
    if (probe) {
        probe->is_unasked &= !matching->names_one_function;
        return probe;
    }

    probe = provider_new_probe(
        context, (struct probe_name){matching->provider, matching->module->name, candidate->name, role_names[role]});
    probe->is_unasked = !matching->names_one_function;
    probe->module = matching->module;
    probe->function_address = function->address;
    if (clone_name_read(candidate->symbol->name).length && !clone_name_read(candidate->name).length)
        probe->origin = arena_format(context->arena, "the clone %s", candidate->symbol->name);
    bool is_entry = role == INSTRUCTION_ENTRY;
    const struct function_point *points = is_entry ? &function->entry : function->exits.items;
    size_t count = is_entry ? 1 : function->exits.count;
    probe->flow = is_entry ? PROBE_FLOW_CALL : PROBE_FLOW_RETURN;
    probe->sites = (struct sites){ARENA_ARRAY(context->arena, struct site, count), count, count};
    for (size_t index = 0; index < count; index++)
        probe->sites.items[index] = make_site(matching, candidate, function, &points[index], role);
    *slot = probe;
    return probe;
}

/* NULL if the function has no such place. */
static const struct probe *result_probe_for(struct matching *matching, const struct candidate *candidate)
{
    struct provider_context *context = matching->context;
    const uintptr_t key[] = {(uintptr_t)matching->file->set, (uintptr_t)candidate->symbol};
    void **slot = table_slot(&state_of(context)->probes, context->arena, key, sizeof key);
    if (*slot)
        return *slot;
    struct result_points results = result_sites_find(matching->module->image, candidate->address, context->arena);
    if (results.problem)
        omit_function(matching, candidate->name, results.problem);
    if (results.problem || !results.count)
        return NULL;
    struct probe *probe = *slot = provider_new_probe(
        context, (struct probe_name){matching->provider, matching->module->name, candidate->name, result_name});
    VECTOR_EACH(result, &results)
        VECTOR_PUSH(context->arena, &probe->sites, result_site_at(context, matching->file, result));
    return probe;
}

/* A probe's name may be an offset, in hexadecimal. */
static bool may_name_offsets(const char *pattern)
{
    return strspn(pattern, "0123456789abcdef*?[]!^-") == strlen(pattern);
}

static void match_offsets(struct matching *matching, const struct candidate *candidate, const struct function *function,
                          struct search *search)
{
    struct provider_context *context = matching->context;
    struct function_points points =
        function_instructions(matching->module->image, function->address, &matching->temporary);
    VECTOR_EACH(point, &points) {
        const char *name = arena_format(&matching->temporary, "%" PRIx64, point->address - function->address);
        struct machine_instruction instruction;
        if (!field_matches(search->pattern.name, name) ||
            !decoder_decode(point->code, point->code_length, point->address, &instruction))
            continue;
        const uintptr_t key[] = {(uintptr_t)matching->file->set, (uintptr_t)candidate->symbol,
                                 (uintptr_t)candidate->name, INSTRUCTION_PLAIN, point->address};
        struct probe **probe = (struct probe **)table_slot(&state_of(context)->probes, context->arena, key, sizeof key);
        if (!*probe) {
            char text[INSTRUCTION_TEXT_SIZE];
            decoder_format(&instruction, text);
            *probe =
                provider_new_probe(context, (struct probe_name){matching->provider, matching->module->name,
                                                                candidate->name, arena_string(context->arena, name)});
            (*probe)->instruction = arena_string(context->arena, text);
            (*probe)->module = matching->module;
            (*probe)->function_address = function->address;
            VECTOR_PUSH(context->arena, &(*probe)->sites,
                        make_site(matching, candidate, function, point, INSTRUCTION_PLAIN));
        }
        search_add(search, *probe);
    }
}

static void match_in_module(struct matching *matching, struct search *search)
{
    bool wants_entry = field_matches(search->pattern.name, "entry");
    bool wants_return = field_matches(search->pattern.name, "return");
    bool wants_result = string_equals(search->pattern.name, result_name);
    struct candidates candidates = find_candidates(matching, search->pattern.function);
    struct inlined_search inlined = {
        wants_entry || wants_return || wants_result ? inlined_index_for(matching, candidates.count) : NULL};
    VECTOR_EACH(candidate, &candidates) {
        if (candidate > candidates.items && candidate->address == candidate[-1].address)
            continue;
        const struct function *function = function_at(matching->context, matching->module->image, candidate->address);
        if (function->problem)
            omit_function(matching, candidate->name, function->problem);
        if (wants_entry && !function->problem)
            search_add(search, probe_for(matching, candidate, function, INSTRUCTION_ENTRY));
        if (wants_return && function->exits.count)
            search_add(search, probe_for(matching, candidate, function, INSTRUCTION_RETURN));
        if (may_name_offsets(search->pattern.name))
            match_offsets(matching, candidate, function, search);
        const struct probe *result = wants_result && !function->problem ? result_probe_for(matching, candidate) : NULL;
        if (result)
            search_add(search, result);
        if (!clone_name_read(candidate->symbol->name).is_part && !clone_name_read(candidate->name).length)
            inlined_match_function(matching, &inlined, candidate->address, candidate->name);
    }
    inlined_match_rest(matching, &inlined);
}

static bool names_a_role(const char *pattern)
{
    return field_matches(pattern, "entry") || field_matches(pattern, "return") || string_equals(pattern, result_name) ||
           may_name_offsets(pattern) || names_lines(pattern);
}

/* Breakpoints in all the code of a machine would bring it to a halt. */
static struct error *check_is_bounded(const struct search *search)
{
    const struct probe_name *pattern = &search->pattern;
    bool is_any_module = !pattern->module[strspn(pattern->module, "*")] || string_equals(pattern->module, "a.out");
    if (process_set_is_all(search->scope.sets.items[0]) && is_any_module &&
        !pattern->function[strspn(pattern->function, "*")])
        return error_new("that is every function of every process; name a module or a function, or choose processes "
                         "with -p, --name or --cgroup");
    return NULL;
}

static struct error *match(struct provider_context *context, struct search *search)
{
    if (!scope_is_of(&search->scope, PID_PROVIDER) || !names_a_role(search->pattern.name))
        return NULL;
    TRY(check_is_bounded(search));
    struct matching matching = {context, state_of(context), search, field_is_literal(search->pattern.function)};
    struct set_files files = search_modules(search, &matching.temporary);
    VECTOR_EACH(file, &files) {
        matching.file = file;
        matching.module = file->module;
        matching.provider = scope_provider_name(file->set, PID_PROVIDER, context->arena);
        if (names_lines(search->pattern.name))
            lines_match(&matching);
        else if (matching.module->image)
            match_in_module(&matching, search);
        else
            omissions_add(&matching.omissions, context, matching.module, NULL, matching.module->problem);
    }
    omissions_report(&matching.omissions, context, matching.provider);
    omissions_report_as(&matching.doubts, context, matching.provider,
                        "the compiler has merged or repeated code, so counts may differ from the source's for");
    arena_free(&matching.temporary);
    return NULL;
}

/* Says why a function that the description names has no such probe. */
static struct mismatch explain_function(struct provider_context *context, struct process *process,
                                        const struct module *module, const struct elf_symbol *symbol)
{
    struct candidate candidate = {symbol};
    const char *problem = locate(process, module, &candidate);
    if (!problem)
        problem = function_at(context, module->image, candidate.address)->problem;
    if (problem)
        return (struct mismatch){FIELD_FUNCTION, arena_format(context->arena, "%s %s", symbol->name, problem)};
    return (struct mismatch){FIELD_NAME,
                             arena_format(context->arena, "%s has no instruction that returns", symbol->name)};
}

static const char *advise_on_symbols(struct provider_context *context, const struct set_files *files)
{
    VECTOR_EACH(file, files)
        if (!file->module->image)
            return file->module->problem;
    VECTOR_EACH(file, files)
        if ((file->module->is_program || files->count == 1) && elf_symbols_of(file->module->image)->is_stripped &&
            !go_functions_of(file->module->image)->count)
            return arena_format(context->arena,
                                "%s is stripped, so only the functions that it exports have names; "
                                "-x unnamed lets wildcards match the rest",
                                file->module->name);
    return "there is no function of that name; one that is only inlined needs DWARF, and in a library the module's "
           "name";
}

static struct mismatch explain_in_files(struct provider_context *context, const struct search *search)
{
    const struct probe_name *pattern = &search->pattern;
    struct set_files files = search_modules(search, context->arena);
    if (!files.count)
        return (struct mismatch){FIELD_MODULE, advise_on_module(context, search)};
    if (names_lines(pattern->name))
        return lines_explain(context, search, &files);

    struct spelling spelling = {.written = pattern->function};
    VECTOR_EACH(file, &files) {
        if (!file->module->image)
            continue;
        VECTOR_EACH(symbol, elf_symbols_of(file->module->image)) {
            if (!is_function(symbol))
                continue;
            if (!matching_name(file->module, symbol, pattern->function))
                spelling_consider(&spelling, elf_symbol_demangled(file->module->image, symbol));
            else if (may_name_offsets(pattern->name) && !field_matches(pattern->name, "entry"))
                return (struct mismatch){
                    FIELD_NAME, "no instruction starts at that offset; leave the name empty with -l to list them"};
            else if (names_a_role(pattern->name))
                return explain_function(context, file->process, file->module, symbol);
            else if (string_starts_with(pattern->name, "0x") || string_starts_with(pattern->name, "0X"))
                return (struct mismatch){FIELD_NAME, "write an offset in lower-case hexadecimal, without 0x"};
            else
                return (struct mismatch){
                    FIELD_NAME,
                    "a function's probes are entry, return, lines such as line-27, and offsets in hexadecimal"};
        }
    }
    return (struct mismatch){FIELD_FUNCTION, spelling.best ? provider_suggest(context, spelling.best)
                                                           : advise_on_symbols(context, &files)};
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    if (string_equals(search->pattern.provider, PID_PROVIDER))
        *out = (struct mismatch){FIELD_PROVIDER, "name the processes: pid123, pid$target with -p or -c, or pid*"};
    else if (scope_is_of(&search->scope, PID_PROVIDER) && search->scope.sets.count)
        *out = explain_in_files(context, search);
    else
        return false;
    return true;
}

const struct provider pid_provider = {.match = match, .explain = explain};
