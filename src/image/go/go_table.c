#include "image/go/go_table.h"

#include "base/text.h"
#include "image/go/go_records.h"

enum { INDEX_ENTRY_BYTES = 8, SMALLEST_RECORD = 40, READS_OF_A_NAME = 4 };

static struct cursor read_part(struct elf_image *image, struct code_range part, struct arena *arena)
{
    size_t length = part.end - part.start;
    void *bytes = arena_allocate(arena, length + 1, 1);
    return cursor_over(bytes, elf_image_read(image, part.start, bytes, length));
}

/* The stack deltas cover a function's instructions exactly. */
static uint64_t end_of_code(const struct go_function *function, const struct go_record *record)
{
    struct go_values deltas = go_values_start(function, record->deltas);
    while (go_values_next(&deltas))
        continue;
    return deltas.range.end;
}

static bool add_function(struct go_table *table, struct code_range room, uint32_t offset)
{
    struct go_record record;
    const struct segment *segment = elf_image_segment_at(table->image, room.start);
    if (room.end < room.start || !segment || !go_record_read(table, offset, &record))
        return false;
    struct go_function function = {.full_name = (const char *)table->names.next + record.name,
                                   .entry = room.start,
                                   .end = smaller(room.end, segment->address + segment->file_size),
                                   .argument_bytes = record.argument_bytes,
                                   .first_line = record.first_line,
                                   .id = record.id,
                                   .flags = record.flags,
                                   .is_foreign = !record.deltas,
                                   .table = table,
                                   .record = offset};
    if (!function.is_foreign)
        function.end = end_of_code(&function, &record);
    if (function.entry < function.end)
        table->functions.items[table->functions.count++] = function;
    table->wrapper_id = larger(table->wrapper_id, record.id); /* it is the last in every version */
    return true;
}

static bool read_functions(struct go_table *table, struct arena *arena)
{
    uint64_t count = table->module.function_count;
    if (count > table->records.left / (INDEX_ENTRY_BYTES + SMALLEST_RECORD))
        return false;
    table->functions = (struct go_functions){ARENA_ARRAY(arena, struct go_function, count), 0, count};
    struct cursor index = table->records;
    uint64_t entry = table->module.text + cursor_integer(&index, sizeof(uint32_t));
    for (; count; count--) {
        uint32_t offset = cursor_integer(&index, sizeof(uint32_t));
        uint64_t next = table->module.text + cursor_integer(&index, sizeof(uint32_t));
        if (!add_function(table, (struct code_range){entry, next}, offset))
            return false;
        entry = next;
    }
    return true;
}

static void name_functions(struct go_table *table, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct table wrappers = {0};
    VECTOR_EACH(function, &table->functions) {
        function->is_wrapper = function->id && function->id == table->wrapper_id;
        function->name = go_name_make(table, go_record_of(function).name, function->is_wrapper);
        if (function->is_wrapper && function->name == function->full_name && !table_get(&wrappers, function->name))
            table_put(&wrappers, &temporary, function->name, function);
    }
    /* What is wrapped can be marked as a wrapper itself, as runtime.deferreturn is. The linker puts it first. */
    VECTOR_EACH(function, &table->functions) {
        struct go_function *other = table_get(&wrappers, function->name);
        if (!other || other == function || strchr(function->name, '['))
            continue;
        struct go_function *wrapper = function->is_wrapper ? function : other;
        if (wrapper->name == wrapper->full_name)
            wrapper->name = arena_format(arena, "%s" GO_WRAPPER_SUFFIX, wrapper->name);
    }
}

static struct error *read_parts(struct go_table *table, struct arena *arena)
{
    const struct go_module *module = &table->module;
    TRY(go_module_find(table->image, &table->module));
    table->names = read_part(table->image, module->names, arena);
    table->units = read_part(table->image, module->units, arena);
    table->files = read_part(table->image, module->files, arena);
    table->values = read_part(table->image, module->values, arena);
    table->records = read_part(table->image, module->records, arena);
    table->known = ARENA_NEW(arena, struct go_names);
    *table->known = (struct go_names){.bytes_left = READS_OF_A_NAME * table->names.left, .arena = arena};
    if (!read_functions(table, arena)) {
        table->functions.count = 0;
        return error_new("its Go function table is damaged");
    }
    name_functions(table, arena);
    if (!module->function_data)
        return error_new("its table of inlined calls has a layout of Go 1.%d that is not known",
                         go_version(table->image));
    return NULL;
}

static void *read_table(struct elf_image *image, struct arena *arena)
{
    struct go_table *table = ARENA_NEW(arena, struct go_table);
    table->image = image;
    struct error *error = elf_image_is_go(image) ? read_parts(table, arena) : NULL;
    table->problem = error ? arena_string(arena, error->message) : NULL;
    error_free(error);
    return table;
}

static const struct go_table *table_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_table};
    return elf_image_table(image, &kind);
}

const struct go_functions *go_functions_of(struct elf_image *image)
{
    return &table_of(image)->functions;
}

const struct go_module *go_module_of(struct elf_image *image)
{
    const struct go_table *table = table_of(image);
    return table->functions.count ? &table->module : NULL;
}

const char *go_table_problem(struct elf_image *image)
{
    return table_of(image)->problem;
}

const struct go_function *go_function_at(struct elf_image *image, uint64_t address)
{
    const struct go_functions *functions = go_functions_of(image);
    size_t count = COUNT_UP_TO(functions->items, functions->count, entry, address);
    return count && address < functions->items[count - 1].end ? &functions->items[count - 1] : NULL;
}

const struct go_function *go_function_named(struct elf_image *image, const char *name)
{
    VECTOR_EACH(function, go_functions_of(image))
        if (string_equals(function->name, name))
            return function;
    return NULL;
}

bool go_stack_delta(const struct go_function *function, uint64_t address, int32_t *out)
{
    struct go_values deltas = go_values_start(function, go_record_of(function).deltas);
    *out = go_values_seek(&deltas, address);
    return *out >= 0;
}
