#include "tools/heap/report.h"

#include "base/order.h"
#include "base/spelling.h"
#include "tools/heap/wording.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_NAMED = 6, MOST_CHAINS_OF_ROOT = 3, WIDEST_LINK = 60 };

static bool is_short_for(const char *written, const char *name)
{
    size_t length = strlen(name);
    size_t tail = strlen(written);
    return tail && length > tail && string_equals(name + length - tail, written) &&
           strchr("./$+", name[length - tail - 1]);
}

/* A name such as []*main.Order ends alike, but is of a container. */
static bool is_plain(const char *name)
{
    return !strpbrk(name, "[]*( ");
}

struct error *heap_find_type(const struct heap_analysis *analysis, const char *name, uint32_t *out)
{
    const struct managed_heap *heap = &analysis->heap;
    SCOPED(memory_release) bool *is_present = memory_allocate(heap->types.count + 1, sizeof *is_present);
    for (uint32_t object = 0; object < analysis->graph.count; object++)
        is_present[smaller(analysis->graph.types[object], heap->types.count)] = true;
    SCOPED(text_free) struct text candidates = {0};
    struct spelling spelling = {.written = name};
    size_t count = 0;
    VECTOR_EACH(each, &heap->types) {
        const struct heap_type *type = *each;
        if (!is_present[type->number])
            continue;
        if (string_equals(type->name, name)) {
            *out = type->number;
            return NULL;
        }
        spelling_consider(&spelling, type->name);
        spelling_consider(&spelling, strrchr(type->name, '.') ? strrchr(type->name, '.') + 1 : type->name);
        if (!is_short_for(name, type->name) || (is_plain(name) && !is_plain(type->name)))
            continue;
        *out = type->number;
        if (count++ < MOST_NAMED)
            text_format(&candidates, "%s%s", count > 1 ? ", " : "", type->name);
    }
    if (count == 1)
        return NULL;
    if (count)
        return error_new("%zu types are named %s; give one in full: %s%s", count, name, candidates.bytes,
                         count > MOST_NAMED ? "..." : "");
    struct error *error =
        error_new("%s has no object of type %s", heap->gaps.count ? "what can be read of the heap" : "the heap", name);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best)
                         : error_advise(error, "--top 0 lists the types");
}

void heap_report_links(const struct heap_report *report, const struct chain *chain)
{
    const struct chains *chains = &report->analysis->chains;
    SCOPED(arena_free) struct arena arena = {0};
    struct strings links = {0};
    struct strings types = {0};
    size_t width = 0;
    for (; chain->type != NO_TYPE; chain = &chains->items[chain->parent]) {
        SCOPED(text_free) struct text link = {0};
        if (report->text && chain->depth == 2)
            text_format(&link, "%s%s", chain_root_words(chains, chain), chain->label == HEAP_NO_LABEL ? "" : ", ");
        else if (report->text)
            text_add(&link, "  ");
        chain_add_link(chains, chain, &link);
        width = larger(width, smaller(link.length, WIDEST_LINK));
        VECTOR_PUSH(&arena, &links, arena_string(&arena, text_string(&link)));
        VECTOR_PUSH(&arena, &types, chains->heap->types.items[chain->type]->name);
    }
    if (report->json)
        json_open_array(report->json, "links");
    for (size_t index = links.count; index--;) {
        if (report->text) {
            heap_add_line(report->text, "    %-*s  %s", (int)width, links.items[index], types.items[index]);
            continue;
        }
        json_open_object(report->json, NULL);
        json_string(report->json, "link", links.items[index]);
        json_string(report->json, "type", types.items[index]);
        json_close_object(report->json);
    }
    if (report->json)
        json_close_array(report->json);
}

/* The chains of the type that start at one root. */
struct group {
    VECTOR_OF(const struct chain *);
    uint64_t objects, bytes;
};

struct groups {
    VECTOR_OF(struct group *);
    uint64_t objects, bytes;
};

static int compare_chains(const void *left, const void *right)
{
    const struct chain *first = *(const struct chain *const *)left;
    const struct chain *second = *(const struct chain *const *)right;
    return compare_numbers(second->count, first->count) ?: (first > second) - (first < second);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *first = *(const struct group *const *)left;
    const struct group *second = *(const struct group *const *)right;
    return compare_numbers(second->objects, first->objects) ?: compare_chains(first->items, second->items);
}

static struct groups group_by_root(const struct chains *chains, uint32_t type, struct arena *arena)
{
    struct groups groups = {0};
    struct group **by_root = ARENA_ARRAY(arena, struct group *, chains->count);
    for (const struct chain *chain = chains->items; chain < chains->items + chains->count; chain++) {
        if (chain->type != type)
            continue;
        if (!by_root[chain->root])
            VECTOR_PUSH(arena, &groups, by_root[chain->root] = ARENA_NEW(arena, struct group));
        struct group *group = by_root[chain->root];
        VECTOR_PUSH(arena, group, chain);
        group->objects += chain->count;
        group->bytes += chain->bytes;
        groups.objects += chain->count;
        groups.bytes += chain->bytes;
    }
    VECTOR_EACH(group, &groups)
        qsort((*group)->items, (*group)->count, sizeof(void *), compare_chains);
    if (groups.count)
        qsort(groups.items, groups.count, sizeof(void *), compare_groups);
    return groups;
}

static void write_group(const struct heap_report *report, const struct group *group)
{
    const struct heap_analysis *analysis = report->analysis;
    SCOPED(arena_free) struct arena arena = {0};
    struct json *json = report->json;
    json_open_object(json, NULL);
    json_string(json, "root", chain_root_words(&analysis->chains, group->items[0]));
    json_unsigned(json, "count", group->objects);
    json_unsigned(json, "bytes", group->bytes);
    json_open_array(json, "chains");
    VECTOR_EACH(chain, group) {
        json_open_object(json, NULL);
        json_string(json, "chain", chain_expression(&analysis->chains, *chain, &arena));
        json_unsigned(json, "count", (*chain)->count);
        json_unsigned(json, "bytes", (*chain)->bytes);
        json_address(json, "example", object_index_address(&analysis->graph.index, (*chain)->example));
        heap_report_links(report, *chain);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void show_group(const struct heap_report *report, const struct group *group, const char *type, uint64_t whole)
{
    const struct heap_analysis *analysis = report->analysis;
    text_add(report->text, "\n");
    heap_add_line(report->text, "%s of the %s objects are held by %s", heap_percent(group->objects, whole).text, type,
                  chain_root_words(&analysis->chains, group->items[0]));
    size_t shown = smaller(report->most_rows ? MOST_CHAINS_OF_ROOT : SIZE_MAX, group->count);
    uint64_t rest = group->objects;
    for (size_t index = 0; index < shown; index++) {
        const struct chain *chain = group->items[index];
        heap_add_line(report->text, "  %s, %s %#" PRIx64 ":", heap_number((int64_t)chain->count, false).text,
                      chain->count == 1 ? "at" : "such as",
                      object_index_address(&analysis->graph.index, chain->example));
        heap_report_links(report, chain);
        rest -= chain->count;
    }
    if (rest)
        heap_add_line(report->text, "  %s by other chains (%zu)", heap_number((int64_t)rest, false).text,
                      group->count - shown);
}

void heap_report_paths(const struct heap_report *report, uint32_t type)
{
    const struct heap_analysis *analysis = report->analysis;
    SCOPED(arena_free) struct arena arena = {0};
    const char *name = analysis->heap.types.items[type]->name;
    struct groups groups = group_by_root(&analysis->chains, type, &arena);
    int64_t garbage = -(int64_t)groups.objects;
    for (uint32_t object = 0; object < analysis->graph.count; object++)
        garbage += analysis->graph.types[object] == type;
    if (report->json) {
        json_string(report->json, "type", name);
        json_unsigned(report->json, "count", groups.objects);
        json_unsigned(report->json, "bytes", groups.bytes);
        json_integer(report->json, "garbage_count", garbage);
        json_open_array(report->json, "roots");
        VECTOR_EACH(group, &groups)
            write_group(report, *group);
        json_close_array(report->json);
        return;
    }
    heap_add_line(report->text, "%s: %s reachable, of %s bytes; %s %s", name,
                  heap_number((int64_t)groups.objects, false).text, heap_number((int64_t)groups.bytes, false).text,
                  heap_number(garbage, false).text, analysis->heap.gaps.count ? "not reached" : "garbage");
    size_t shown = smaller(report->most_rows ?: SIZE_MAX, groups.count);
    uint64_t rest = groups.objects;
    for (size_t index = 0; index < shown; index++) {
        show_group(report, groups.items[index], name, groups.objects);
        rest -= groups.items[index]->objects;
    }
    if (rest)
        text_format(report->text, "\n%s are held by other roots (%zu)\n", heap_percent(rest, groups.objects).text,
                    groups.count - shown);
}
