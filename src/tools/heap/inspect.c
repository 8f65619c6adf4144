/* The layout of a type, and the contents of an object. */
#include "tools/heap/report.h"

#include "base/cursor.h"
#include "tools/heap/wording.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_BYTES_SHOWN = 24, WIDEST_NAME = 40 };

static int compare_fields(const void *left, const void *right)
{
    const struct heap_field *first = left;
    const struct heap_field *second = right;
    return (first->offset > second->offset) - (first->offset < second->offset)
               ?: (first->size > second->size) - (first->size < second->size);
}

static struct heap_layout layout_of(struct heap_analysis *analysis, uint64_t address)
{
    struct heap_layout layout = {0};
    analysis->reader->describe(&analysis->heap, address, &layout);
    if (layout.fields.count)
        qsort(layout.fields.items, layout.fields.count, sizeof *layout.fields.items, compare_fields);
    return layout;
}

/* Padding is a field without a name. */
static struct heap_layout with_padding(const struct heap_layout *layout, struct arena *arena)
{
    struct heap_layout padded = {.size = layout->size, .item_size = layout->item_size};
    uint64_t start = layout->fields.count && layout->fields.items->offset < 0 ? layout->fields.items->offset : 0;
    uint64_t covered = 0;
    VECTOR_EACH(field, &layout->fields) {
        uint64_t offset = field->offset - start;
        if (offset > covered)
            VECTOR_PUSH(arena, &padded.fields,
                        (struct heap_field){.offset = (int64_t)(start + covered), .size = offset - covered});
        VECTOR_PUSH(arena, &padded.fields, *field);
        covered = larger(covered, offset + field->size);
    }
    if (layout->size > covered)
        VECTOR_PUSH(arena, &padded.fields,
                    (struct heap_field){.offset = (int64_t)(start + covered), .size = layout->size - covered});
    return padded;
}

static int width_of_names(const struct heap_layout *layout)
{
    size_t width = strlen("(padding)");
    VECTOR_EACH(field, &layout->fields)
        width = larger(width, smaller(strlen(field->name ?: ""), WIDEST_NAME));
    return (int)width;
}

static void open_field(struct json *json, const struct heap_field *field)
{
    json_open_object(json, NULL);
    json_string(json, "name", field->name);
    json_string(json, "type", field->type_name);
    json_integer(json, "offset", field->offset);
    json_unsigned(json, "size", field->size);
    json_string(json, "kind", !field->name ? "padding" : field->is_header ? "header" : "field");
}

void heap_report_layout(const struct heap_report *report, uint32_t type)
{
    struct heap_analysis *analysis = report->analysis;
    uint32_t example = 0;
    while (analysis->graph.types[example] != type)
        example++;
    struct heap_layout plain = layout_of(analysis, object_index_address(&analysis->graph.index, example));
    struct heap_layout layout = with_padding(&plain, &analysis->heap.arena);
    const char *name = analysis->heap.types.items[type]->name;
    uint64_t header = 0;
    uint64_t padding = 0;
    VECTOR_EACH(field, &layout.fields) {
        header += field->is_header ? field->size : 0;
        padding += field->name ? 0 : field->size;
    }
    if (report->json) {
        json_string(report->json, "type", name);
        json_unsigned(report->json, "size", layout.size);
        json_unsigned(report->json, "header", header);
        json_unsigned(report->json, "padding", padding);
        json_unsigned(report->json, "item_size", layout.item_size);
        json_open_array(report->json, "fields");
        VECTOR_EACH(field, &layout.fields) {
            open_field(report->json, field);
            json_close_object(report->json);
        }
        json_close_array(report->json);
        return;
    }
    heap_add_line(report->text, "%s: %" PRIu64 " bytes, of which %" PRIu64 " are header and %" PRIu64 " padding%s",
                  name, layout.size, header, padding,
                  layout.item_size
                      ? arena_format(&analysis->heap.arena, "; and %" PRIu64 " for each item", layout.item_size)
                      : "");
    int width = width_of_names(&layout);
    if (layout.fields.count)
        text_format(report->text, "\n  OFFSET    SIZE  %-*s  TYPE\n", width, "FIELD");
    VECTOR_EACH(field, &layout.fields)
        heap_add_line(report->text, "%8" PRId64 "%8" PRIu64 "  %-*s  %s", field->offset, field->size, width,
                      field->name ?: "(padding)", field->is_header ? "(header)" : field->type_name ?: "");
}

static const char *summary_of(struct heap_analysis *analysis, uint64_t address)
{
    return address && analysis->reader->summarize ? analysis->reader->summarize(&analysis->heap, address) : NULL;
}

static const char *type_name_at(struct heap_analysis *analysis, uint64_t address)
{
    uint32_t object = object_index_find(&analysis->graph.index, address);
    uint32_t type = object == NO_OBJECT ? NO_TYPE : analysis->graph.types[object];
    return type == NO_TYPE ? NULL : analysis->heap.types.items[type]->name;
}

static const char *value_of(struct managed_heap *heap, uint64_t address, const struct heap_field *field)
{
    union {
        uint8_t bytes[MOST_BYTES_SHOWN];
        uint64_t word;
        float single;
        double twice;
    } value = {0};
    size_t size = smaller(field->size, sizeof value);
    if (!page_cache_read(&heap->memory, address + field->offset, value.bytes, size))
        return "?";
    switch (size && size <= sizeof value.word ? field->kind : HEAP_BYTES) {
    case HEAP_SIGNED:
        return arena_format(&heap->arena, "%" PRId64, (int64_t)bits_read(value.bytes, 0, 8 * size, true));
    case HEAP_UNSIGNED:
        return arena_format(&heap->arena, "%" PRIu64, value.word);
    case HEAP_FLOAT:
        return arena_format(&heap->arena, "%.*g", size == sizeof(float) ? 7 : 16,
                            size == sizeof(float) ? value.single : value.twice);
    case HEAP_BOOLEAN:
        return value.word ? "true" : "false";
    case HEAP_POINTER:
        return arena_format(&heap->arena, "%#" PRIx64, value.word);
    case HEAP_BYTES:
        break;
    }
    SCOPED(text_free) struct text text = {0};
    for (size_t index = 0; index < size; index++)
        text_format(&text, "%s%02x", index ? " " : "", value.bytes[index]);
    return arena_format(&heap->arena, "%s%s", text_string(&text), size < field->size ? " ..." : "");
}

static void report_fields(const struct heap_report *report, uint64_t address)
{
    struct heap_layout layout = layout_of(report->analysis, address);
    int width = width_of_names(&layout);
    if (report->json)
        json_open_array(report->json, "fields");
    else if (layout.fields.count)
        text_format(report->text, "\n  OFFSET  %-*s  VALUE\n", width, "FIELD");
    VECTOR_EACH(field, &layout.fields) {
        const char *value = value_of(&report->analysis->heap, address, field);
        if (report->text) {
            heap_add_line(report->text, "%8" PRId64 "  %-*s  %s", field->offset, width, field->name, value);
            continue;
        }
        open_field(report->json, field);
        json_string(report->json, "value", value);
        json_close_object(report->json);
    }
    if (report->json)
        json_close_array(report->json);
}

struct references {
    VECTOR_OF(struct heap_root); /* an address and a field each */
    size_t most, total;
    struct heap_analysis *analysis;
};

static void take_reference(void *context, uint64_t address, heap_label_t label)
{
    struct references *references = context;
    if (references->total++ < references->most)
        VECTOR_PUSH(&references->analysis->heap.arena, references, (struct heap_root){address, .field = label});
}

static void report_references(const struct heap_report *report, uint64_t address)
{
    struct heap_analysis *analysis = report->analysis;
    struct managed_heap *heap = &analysis->heap;
    struct references references = {.most = report->most_rows ?: SIZE_MAX, .analysis = analysis};
    heap->context = &references;
    heap->take_reference = take_reference;
    analysis->reader->examine(heap, address, &(struct heap_object){0});
    heap->context = NULL;
    size_t width = 0;
    VECTOR_EACH(reference, &references)
        width = larger(width, smaller(strlen(heap->labels.items[reference->field]), WIDEST_NAME));
    if (report->json)
        json_open_array(report->json, "references");
    bool is_first = true;
    VECTOR_EACH(reference, &references) {
        const char *type = type_name_at(analysis, reference->address);
        const char *summary = summary_of(analysis, reference->address);
        const char *field = heap->labels.items[reference->field];
        if (!type && !summary)
            continue;
        if (report->text) {
            text_add(report->text, is_first ? "\nIt refers to:\n" : "");
            is_first = false;
            heap_add_line(report->text, "    %-*s  %#" PRIx64 "  %s%s%s", (int)width, field, reference->address,
                          type ?: "", type ? " " : "", summary ?: "");
            continue;
        }
        json_open_object(report->json, NULL);
        json_string(report->json, "field", field);
        json_address(report->json, "address", reference->address);
        json_string(report->json, "type", type);
        json_string(report->json, "value", summary);
        json_close_object(report->json);
    }
    if (report->json) {
        json_close_array(report->json);
        json_unsigned(report->json, "more_references", references.total - references.count);
    } else if (references.total > references.count) {
        text_format(report->text, "    and %s more\n",
                    heap_number((int64_t)(references.total - references.count), false).text);
    }
}

static uint64_t retained_by(const struct dominators *dominators, uint32_t object)
{
    for (uint32_t number = 1; number < dominators->count; number++)
        if (dominators->objects[number] == object)
            return dominators->retained[number];
    return 0;
}

struct error *heap_report_object(const struct heap_report *report, uint64_t address)
{
    struct heap_analysis *analysis = report->analysis;
    uint32_t object = graph_object_at(&analysis->graph, address);
    if (object == NO_OBJECT)
        return error_new("there is no object at %#" PRIx64 "; --path TYPE gives addresses, which in a core stay valid",
                         address);
    address = object_index_address(&analysis->graph.index, object);
    const char *type = type_name_at(analysis, address);
    const char *summary = summary_of(analysis, address);
    int64_t size = (int64_t)graph_size(&analysis->graph, object);
    int64_t retained = (int64_t)retained_by(&analysis->dominators, object);
    const struct chain *chain = &analysis->chains.items[analysis->chain_of[object]];
    bool is_reachable = analysis->chain_of[object] != NO_CHAIN;
    if (report->json) {
        json_address(report->json, "address", address);
        json_string(report->json, "type", type);
        json_string(report->json, "value", summary);
        json_integer(report->json, "bytes", size);
        json_integer(report->json, "retained", retained);
        json_string(report->json, "root", is_reachable ? chain_root_words(&analysis->chains, chain) : NULL);
    } else {
        heap_add_line(report->text, "%s%s%s at %#" PRIx64 ": %s bytes, %s%s", type, summary ? " " : "", summary ?: "",
                      address, heap_number(size, false).text,
                      is_reachable                ? "retaining "
                      : analysis->heap.gaps.count ? "not reached"
                                                  : "garbage",
                      is_reachable ? heap_number(retained, false).text : "");
        text_add(report->text, is_reachable ? "\nIt is held by:\n" : "");
    }
    heap_report_links(report, chain);
    report_fields(report, address);
    report_references(report, address);
    return NULL;
}
