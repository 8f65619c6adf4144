/* An ELF file's table of Go functions, to symbols, lines, inlined calls and unwind rows. */
#include "fuzz.h"

#include "image/elf/elf_symbols.h"
#include "image/go/go_source.h"
#include "image/go/go_unwind.h"
#include "image/unwind/unwind_table.h"

static bool accepts_all(__attribute__((unused)) void *context, const char *name)
{
    return strlen(name) < SIZE_MAX;
}

static bool is_within(const struct go_function *function, struct code_range range)
{
    return function->entry <= range.start && range.start < range.end && range.end <= function->end;
}

static void check_function(struct elf_image *image, const struct go_function *function, struct arena *arena)
{
    MUST_HOLD(go_function_at(image, function->entry) == function &&
              go_function_at(image, function->end - 1) == function);
    go_stack_delta(function, function->end - 1, &(int32_t){0});
    go_unwind_rule_at(image, function->end - 1);
    struct go_line_runs runs = go_line_runs_of(function, arena);
    for (size_t index = 0; index < smaller(runs.count, 32); index++) {
        const struct go_line_run *run = &runs.items[index];
        struct go_frames frames = go_frames_at(function, run->range.start, arena);
        MUST_HOLD(is_within(function, run->range) && frames.items->function == run->function);
        MUST_HOLD(frames.items->line == run->line && frames.items[frames.count - 1].function == function->name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct elf_image *image = input_image(bytes, size);
    if (!image)
        return 0;
    SCOPED(arena_free) struct arena arena = {0};
    elf_symbols_of(image);
    VECTOR_EACH(function, go_functions_of(image))
        check_function(image, function, &arena);
    go_functions_with_file(image, (struct go_filter){accepts_all}, &arena);
    VECTOR_EACH(function, go_functions_of(image)) {
        struct go_inlined_copies copies = go_copies_in(function, &arena);
        VECTOR_EACH(copy, &copies)
            VECTOR_EACH(range, &copy->ranges)
                MUST_HOLD(is_within(function, *range));
    }

    struct unwind_rows rows = unwind_table_make(image, (struct code_range){0, UINT64_MAX}, &arena);
    VECTOR_EACH(row, &rows)
        MUST_HOLD((row == rows.items || row[-1].address < row->address) && row->rule.base < DWARF_PC);
    elf_image_close(image);
    return 0;
}
