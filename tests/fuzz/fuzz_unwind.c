/* An ELF file's .eh_frame and .debug_frame, to the table that probes unwind by and to the steps that the tracer takes
 * itself. */
#include "fuzz.h"

#include "image/unwind/debug_frame.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/unwind_step.h"
#include "image/unwind/unwind_table.h"

#include <string.h>

/* Memory is the input over and over, but for the first page. */
static bool read_memory(void *context, uint64_t address, void *bytes, size_t length)
{
    const struct text *input = context;
    for (size_t index = 0; index < length; index++)
        ((char *)bytes)[index] = input->bytes[(address + index) % input->length];
    return address >= PAGE_BYTES;
}

/* Probes search the rows by halves, and index their registers with what they find. */
static void check_rows(const struct unwind_rows *rows)
{
    VECTOR_EACH(row, rows) {
        MUST_HOLD(row == rows->items || row[-1].address < row->address);
        MUST_HOLD(row->rule.base < DWARF_PC && row->rule.return_register <= RETURN_ON_STACK);
    }
    MUST_HOLD(!rows->count || rows->items[rows->count - 1].rule.kind == UNWIND_KIND_NONE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct elf_image *image = input_image(bytes, size);
    if (!image)
        return 0;
    SCOPED(arena_free) struct arena arena = {0};
    struct unwind_rows rows = unwind_table_make(image, (struct code_range){0, UINT64_MAX}, &arena);
    check_rows(&rows);
    frames_digest(image);

    struct registers registers = {0};
    for (unsigned number = DWARF_RDX; number < DWARF_REGISTERS; number++)
        registers_set(&registers, number, number * PAGE_BYTES);
    const struct dwarf_machine machine = {&registers, {read_memory, &(struct text){(char *)bytes, size}}};
    VECTOR_EACH(row, &rows) {
        unwind_step(image, row->address, &machine);
        frame_is_built(image, row->address);
        frame_is_outermost(image, row->address);
    }
    VECTOR_EACH(range, unwind_ranges_of(image))
        unwind_step(image, range->end - 1, &machine);
    elf_image_close(image);
    return 0;
}
