/* A function has a list of its inlined calls, inlinedCall in Go's runtime, and a table that gives the innermost of them
 * for each address. A call names an instruction of its caller, which gives the call's line and the next call out. */
#include "image/go/go_source.h"

#include "image/go/go_records.h"

enum { DEEPEST_INLINING = 256, LARGEST_CALL = 20 };

/* The size of an inlinedCall, and where it has its members. */
static const struct call_layout {
    size_t size, id, name, mark;
} call_layouts[] = {[GO_LAYOUT_1_18] = {20, 2, 12, 16}, [GO_LAYOUT_1_20] = {16, 0, 4, 8}};

struct call {
    uint32_t name;
    uint64_t mark;
    bool is_wrapper;
};

struct calls {
    VECTOR_OF(struct call);
};

struct run {
    uint64_t start, end;
    int32_t value;
};

struct runs {
    VECTOR_OF(struct run);
};

static struct runs read_runs(const struct go_function *function, uint32_t offset, struct arena *arena)
{
    struct runs runs = {0};
    for (struct go_values values = go_values_start(function, offset); go_values_next(&values);)
        VECTOR_PUSH(arena, &runs, (struct run){values.range.start, values.range.end, values.value});
    return runs;
}

static int32_t value_at(const struct runs *runs, uint64_t address)
{
    size_t count = runs->items ? COUNT_UP_TO(runs->items, runs->count, start, address) : 0;
    return count && address < runs->items[count - 1].end ? runs->items[count - 1].value : -1;
}

/* A function's tables, decoded. */
struct source {
    const struct go_function *function;
    struct go_record record;
    struct runs inlining, files, lines;
    struct calls calls;
};

static uint64_t member(const uint8_t *bytes, size_t offset, size_t size)
{
    struct cursor cursor = cursor_over(bytes + offset, size);
    return cursor_integer(&cursor, size);
}

/* The list's length is not given. Each call has an instruction or is the caller of a later one. */
static void read_calls(struct source *source, struct arena *arena)
{
    const struct go_function *function = source->function;
    const struct go_table *table = function->table;
    if (source->record.inlined_calls == UINT32_MAX || !table->module.function_data)
        return;
    source->inlining = read_runs(function, source->record.inlining, arena);
    size_t count = 0;
    VECTOR_EACH(run, &source->inlining)
        if (run->value >= 0 && (uint64_t)run->value < function->end - function->entry)
            count = larger(count, (size_t)run->value + 1);
    const struct call_layout *layout = &call_layouts[table->module.layout];
    uint8_t *bytes = arena_allocate(arena, count, LARGEST_CALL);
    uint64_t address = table->module.function_data + source->record.inlined_calls;
    count = elf_image_read(table->image, address, bytes, count * layout->size) / layout->size;
    for (; count; count--, bytes += layout->size)
        VECTOR_PUSH(arena, &source->calls,
                    (struct call){member(bytes, layout->name, sizeof(uint32_t)),
                                  function->entry + member(bytes, layout->mark, sizeof(uint32_t)),
                                  table->wrapper_id && bytes[layout->id] == table->wrapper_id});
}

static struct source start_source(const struct go_function *function, struct arena *arena)
{
    struct source source = {function, go_record_of(function)};
    read_calls(&source, arena);
    return source;
}

static void read_lines(struct source *source, struct arena *arena)
{
    if (source->lines.count)
        return;
    source->files = read_runs(source->function, source->record.files, arena);
    source->lines = read_runs(source->function, source->record.lines, arena);
}

/* The innermost call at `address` if it is listed before `limit`, or else -1. */
static int32_t call_at(const struct source *source, uint64_t address, size_t limit)
{
    int32_t index = value_at(&source->inlining, address);
    return index >= 0 && (size_t)index < limit ? index : -1;
}

static int32_t caller_of(const struct source *source, int32_t index)
{
    return call_at(source, source->calls.items[index].mark, index);
}

static const char *name_of(const struct source *source, int32_t index)
{
    if (index < 0)
        return source->function->name;
    const struct go_table *table = source->function->table;
    const struct call *call = &source->calls.items[index];
    uint64_t key = (uint64_t)call->name << 1 | call->is_wrapper;
    const char **slot = (const char **)table_slot(&table->known->by_offset, table->known->arena, &key, sizeof key);
    if (!*slot)
        *slot = go_name_make(table, call->name, call->is_wrapper);
    return *slot;
}

/* Each compilation unit numbers its own files. */
static const char *file_name(const struct go_table *table, const struct go_record *record, int32_t number)
{
    struct cursor entry = go_cursor_at(table->units, ((uint64_t)record->unit + (uint32_t)number) * sizeof(uint32_t));
    uint32_t offset = cursor_integer(&entry, sizeof offset);
    return number < 0 || entry.failed || offset >= table->files.left ? NULL : (const char *)table->files.next + offset;
}

static struct go_frame frame_at(const struct source *source, int32_t index, uint64_t address)
{
    int32_t line = value_at(&source->lines, address);
    const char *file = file_name(source->function->table, &source->record, value_at(&source->files, address));
    return (struct go_frame){name_of(source, index), line < 0 ? NULL : file, line < 0 ? 0 : line,
                             index < 0 ? source->function->is_wrapper : source->calls.items[index].is_wrapper};
}

struct go_frames go_frames_at(const struct go_function *function, uint64_t address, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct source source = start_source(function, &temporary);
    read_lines(&source, &temporary);
    struct go_frames frames = {0};
    for (int32_t index = call_at(&source, address, source.calls.count); index >= 0; index = caller_of(&source, index)) {
        if (frames.count < DEEPEST_INLINING)
            VECTOR_PUSH(arena, &frames, frame_at(&source, index, address));
        address = source.calls.items[index].mark;
    }
    VECTOR_PUSH(arena, &frames, frame_at(&source, -1, address));
    return frames;
}

/* A filter's answers, by the address of the string. */
struct answers {
    struct go_filter filter;
    struct table given;
    struct arena arena;
};

static bool is_accepted(struct answers *answers, const char *name)
{
    static char yes;
    static char no;
    void **slot = table_slot(&answers->given, &answers->arena, &name, sizeof name);
    if (!*slot)
        *slot = name && answers->filter.accepts(answers->filter.context, name) ? &yes : &no;
    return *slot == &yes;
}

static void add_range(struct code_ranges *ranges, const struct run *run, struct arena *arena)
{
    if (ranges->count && ranges->items[ranges->count - 1].end == run->start)
        ranges->items[ranges->count - 1].end = run->end;
    else
        VECTOR_PUSH(arena, ranges, (struct code_range){run->start, run->end});
}

struct go_inlined_copies go_copies_in(const struct go_function *host, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct source source = start_source(host, &temporary);
    struct go_inlined_copies copies = {0};
    read_lines(&source, &temporary);
    for (int32_t index = 0; (size_t)index < source.calls.count; index++) {
        const struct call *call = &source.calls.items[index];
        struct go_frame caller = frame_at(&source, caller_of(&source, index), call->mark);
        VECTOR_PUSH(arena, &copies,
                    (struct go_inlined_copy){name_of(&source, index), .call_file = caller.file, caller.line,
                                             caller_of(&source, index)});
    }
    VECTOR_EACH(run, &source.inlining) {
        int32_t index = call_at(&source, run->start, copies.count);
        for (int depth = 0; index >= 0 && depth < DEEPEST_INLINING; depth++, index = caller_of(&source, index))
            add_range(&copies.items[index].ranges, run, arena);
    }
    return copies;
}

struct strings go_names_inlined_in(const struct go_function *host, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct source source = start_source(host, &temporary);
    struct strings names = {0};
    for (int32_t index = 0; (size_t)index < source.calls.count; index++)
        VECTOR_PUSH(arena, &names, name_of(&source, index));
    return names;
}

/* Where the run that holds `address` ends. */
static uint64_t run_end(const struct runs *runs, uint64_t address)
{
    size_t count = COUNT_UP_TO(runs->items, runs->count, end, address);
    return count < runs->count ? runs->items[count].end : UINT64_MAX;
}

struct go_line_runs go_line_runs_of(const struct go_function *function, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct source source = start_source(function, &temporary);
    read_lines(&source, &temporary);
    struct go_line_runs runs = {0};
    VECTOR_EACH(line, &source.lines) {
        for (uint64_t start = line->start, end = 0; start < line->end; start = end) {
            end = smaller(line->end, smaller(run_end(&source.files, start), run_end(&source.inlining, start)));
            int32_t copy = call_at(&source, start, source.calls.count);
            struct go_frame frame = frame_at(&source, copy, start);
            VECTOR_PUSH(arena, &runs, (struct go_line_run){{start, end}, frame.file, frame.line, frame.function, copy});
        }
    }
    return runs;
}

static bool has_file(const struct go_function *function, struct answers *paths)
{
    struct go_record record = go_record_of(function);
    for (struct go_values files = go_values_start(function, record.files); go_values_next(&files);)
        if (is_accepted(paths, file_name(function->table, &record, files.value)))
            return true;
    return false;
}

struct go_function_list go_functions_with_file(struct elf_image *image, struct go_filter paths, struct arena *arena)
{
    struct answers answers = {paths};
    struct go_function_list functions = {0};
    VECTOR_EACH(function, go_functions_of(image))
        if (has_file(function, &answers))
            VECTOR_PUSH(arena, &functions, function);
    arena_free(&answers.arena);
    return functions;
}
