/* Probes on lines of source: pid123:MODULE:FUNCTION:line-27, where FUNCTION may be a source file instead. A line has a
 * probe in each copy of its function. */
#include "base/spelling.h"
#include "image/source/copy_points.h"
#include "image/source/line_points.h"
#include "providers/process/function_sites.h"
#include "providers/process/pid_matching.h"
#include "target/symbols/module_debug_info.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINE_PREFIX "line-"

bool names_lines(const char *pattern)
{
    return string_starts_with(pattern, LINE_PREFIX);
}

/* One description in one module. */
struct line_search {
    struct source_index *index;
    const char *function, *name; /* patterns */
    bool by_file;
    void (*take)(void *context, const struct source_function *function, const struct line_point *point);
    void *context;
    struct arena arena;
};

static bool accepts_position(void *context, struct source_position position)
{
    const struct line_search *search = context;
    char name[sizeof LINE_PREFIX "-2147483648"];
    snprintf(name, sizeof name, LINE_PREFIX "%d", position.line);
    return field_matches(search->name, name) &&
           (!search->by_file || source_file_matches(search->function, position.file));
}

static void search_hosts(struct line_search *search, const struct source_hosts *hosts, const struct source_name *name)
{
    VECTOR_EACH(host, hosts) {
        SCOPED(arena_free) struct arena arena = {0};
        const struct source_function *function = source_function_of(search->index, *host);
        struct line_points points = line_points_find(function, (struct line_filter){accepts_position, search}, &arena);
        VECTOR_EACH(point, &points)
            if (!name || source_scope_is_of(point->scope, name))
                search->take(search->context, function, point);
    }
}

/* The field is of files if it matches no function. */
static void search_lines(struct line_search *search)
{
    search->by_file = false;
    bool has_function = false;
    VECTOR_EACH(name, &search->index->names) {
        if (!source_name_matching(*name, search->function))
            continue;
        has_function = true;
        search_hosts(search, &(*name)->own, *name);
        search_hosts(search, &(*name)->callers, *name);
    }
    search->by_file = !has_function;
    if (search->by_file) {
        struct source_hosts hosts = source_hosts_with_file(search->index, search->function, &search->arena);
        search_hosts(search, &hosts, NULL);
    }
    arena_free(&search->arena);
}

static const char *describe_sites(const struct source_function *function, const struct line_point *point,
                                  struct arena *arena)
{
    SCOPED(text_free) struct text text = {0};
    const char *slash = strrchr(point->position.file, '/');
    text_format(&text, "of %s, at", slash ? slash + 1 : point->position.file);
    VECTOR_EACH(node, &point->nodes)
        text_format(&text, " 0x%" PRIx64, function->graph.items[*node].point.address);
    if (point->scope->parent)
        text_format(&text, ", %s", inlined_origin(point->scope, arena));
    return arena_string(arena, text_string(&text));
}

/* How many rows come before the line's among those at one address. */
static int64_t rank_of(const struct source_function *function, uint64_t address, struct source_position position)
{
    size_t first = source_row_from(function, address);
    for (size_t index = first; index < function->rows.count && function->rows.items[index].address == address; index++)
        if (function->rows.items[index].position.line == position.line &&
            function->rows.items[index].position.file == position.file)
            return (int64_t)(index - first);
    return 0;
}

static struct probe *make_probe(struct matching *matching, const struct source_function *function,
                                const struct line_point *point)
{
    struct provider_context *context = matching->context;
    struct probe *probe = provider_new_probe(
        context, (struct probe_name){matching->provider, matching->module->name, point->scope->name,
                                     arena_format(context->arena, LINE_PREFIX "%d", point->position.line)});
    probe->module = matching->module;
    probe->function_address = function->address;
    probe->origin = describe_sites(function, point, context->arena);
    VECTOR_EACH(node, &point->nodes) {
        struct function_point place = function->graph.items[*node].point;
        place.condition = EXIT_ALWAYS;
        struct site site =
            function_site_at(context, matching->file, &function->graph.function, &place, INSTRUCTION_PLAIN);
        site.instruction.convention = RT_CONVENTION_LOCATED;
        site.instruction.scope = point->scope;
        site.instruction.order = ORDER_OF_LINE + rank_of(function, place.address, point->position);
        VECTOR_PUSH(context->arena, &probe->sites, site);
    }
    return probe;
}

/* A function that is inlined in itself is searched twice. */
struct line_matching {
    struct matching *matching;
    struct table added;
};

static void add_probe(void *context, const struct source_function *function, const struct line_point *point)
{
    struct line_matching *lines = context;
    struct matching *matching = lines->matching;
    const uintptr_t key[] = {(uintptr_t)matching->file->set, (uintptr_t)point->scope, (uintptr_t)point->position.file,
                             point->position.line};
    void **slot = table_slot(&matching->state->line_points, matching->context->arena, key, sizeof key);
    struct probe *probe = *slot = *slot ?: make_probe(matching, function, point);
    slot = table_slot(&lines->added, &matching->temporary, key, sizeof key);
    if (!*slot)
        search_add(matching->search, probe);
    *slot = probe;
    if (point->is_doubtful)
        matching_doubt(matching, probe);
}

/* As for inlined copies, a library's separate DWARF is read only if the description leads there. */
static struct source_index *index_of(const struct module *module, const struct probe_name *pattern,
                                     const struct warner *warner)
{
    if (!module->image || module->is_vdso)
        return NULL;
    module_symbols(module, warner);
    bool is_wanted = module->is_program || *pattern->module || module_find_debug_file(module)->image == module->image ||
                     elf_image_is_go(module->image) || elf_symbol_named(module->image, pattern->function);
    return is_wanted ? module_source_index(module, warner) : NULL;
}

void lines_match(struct matching *matching)
{
    const struct probe_name *pattern = &matching->search->pattern;
    struct line_search search = {index_of(matching->module, pattern, matching->context->warner), pattern->function,
                                 pattern->name, .take = add_probe, .context = &(struct line_matching){matching}};
    if (search.index)
        search_lines(&search);
}

struct neighbours {
    int wanted, before, after;
};

static void note_line(void *context, const struct source_function *function, const struct line_point *point)
{
    (void)function;
    struct neighbours *near = context;
    int line = point->position.line;
    if (line < near->wanted)
        near->before = larger(near->before, line);
    else
        near->after = near->after && near->after < line ? near->after : line;
}

struct mismatch lines_explain(struct provider_context *context, const struct search *search,
                              const struct set_files *files)
{
    const struct probe_name *pattern = &search->pattern;
    struct neighbours near = {(int)smaller(strtoull(pattern->name + strlen(LINE_PREFIX), NULL, 10), INT_MAX)};
    struct spelling spelling = {.written = pattern->function};
    const char *problem = NULL;
    VECTOR_EACH(file, files) {
        struct line_search lines = {index_of(file->module, pattern, context->warner), pattern->function,
                                    LINE_PREFIX "*", .take = note_line, .context = &near};
        if (!lines.index)
            continue;
        search_lines(&lines);
        VECTOR_EACH(name, &lines.index->names)
            spelling_consider(&spelling, (*name)->name.written);
        const struct elf_symbol *symbol = elf_symbol_named(file->module->image, pattern->function);
        const char *damage =
            symbol ? module_source(file->module, symbol->address, NULL)->problem : lines.index->debug->problem;
        if (damage)
            problem = arena_format(context->arena, "%s: %s", file->module->name, damage);
        else if (symbol || (!lines.index->hosts.count && (file->module->is_program || files->count == 1)))
            problem = problem
                          ?: arena_format(context->arena,
                                          "%s has no DWARF for that: build it with -g, or install its debug file",
                                          file->module->name);
    }
    if (near.before && near.after)
        return (struct mismatch){FIELD_NAME, arena_format(context->arena,
                                                          "that line has no code; the nearest are line-%d and line-%d",
                                                          near.before, near.after)};
    if (near.before || near.after)
        return (struct mismatch){
            FIELD_NAME,
            arena_format(context->arena, "that line has no code; the nearest is line-%d", near.before ?: near.after)};
    return (struct mismatch){FIELD_FUNCTION, problem ?: provider_suggest(context, spelling.best) ?: "there is no function or source file of that name"};
}
