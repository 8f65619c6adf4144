/* With GOTRACEBACK=crash, a panic ends in SIGABRT. A register points at the goroutine, and that at a record in the
 * frame of runtime.gopanic(), which holds the panic's value. By then an error has been replaced with its text. */
#include "tools/analyze/crash/panic.h"

#include "image/elf/elf_image.h"
#include "machine/stack_frame.h"

enum { TYPE_KIND = 23, KIND_BITS = 31, KIND_STRING = 24, VALUE_WORDS = 2 };

/* The start of runtime.g, whose layout compiled code and cgo rely on. */
struct goroutine {
    uint64_t stack_start, stack_end, guards[2], panic;
};

static uint64_t find_record(struct snapshot *snapshot, const struct frame *frame)
{
    for (unsigned number = 0; number < DWARF_PC; number++) {
        struct goroutine goroutine;
        if (registers_have(&frame->registers, number) &&
            snapshot_read(snapshot, frame->registers.values[number], &goroutine, sizeof goroutine) &&
            goroutine.stack_start < frame_sp(frame) && frame_sp(frame) < goroutine.panic &&
            goroutine.panic < goroutine.stack_end && goroutine.stack_end - goroutine.stack_start <= INT32_MAX)
            return goroutine.panic;
    }
    return 0;
}

/* The value is a type and a pointer, at or near the start of the record. */
static const char *read_message(struct snapshot *snapshot, uint64_t record)
{
    for (uint64_t place = record; place <= record + VALUE_WORDS * WORD_BYTES; place += WORD_BYTES) {
        uint64_t type = snapshot_integer(snapshot, place, WORD_BYTES);
        uint64_t string = snapshot_integer(snapshot, place + WORD_BYTES, WORD_BYTES);
        if (space_module_at(snapshot->space, type) &&
            (snapshot_integer(snapshot, type + TYPE_KIND, 1) & KIND_BITS) == KIND_STRING)
            return panic_text(snapshot, snapshot_integer(snapshot, string, WORD_BYTES),
                              snapshot_integer(snapshot, string + WORD_BYTES, WORD_BYTES));
    }
    return NULL;
}

static bool is_go(const struct module *module)
{
    return module && module->image && elf_image_named_section(module->image, ".go.buildinfo", &(GElf_Shdr){0});
}

bool go_panic_find(struct snapshot *snapshot, const struct stack *stack, struct panic *out)
{
    uint64_t record = 0;
    VECTOR_EACH(frame, stack) {
        if (!record && frame->is_interrupted && is_go(frame->module))
            record = find_record(snapshot, frame);
        if (record && frame_sp(frame) > record) {
            *out = (struct panic){read_message(snapshot, record), .frame = frame - stack->items};
            return true;
        }
    }
    return false;
}
