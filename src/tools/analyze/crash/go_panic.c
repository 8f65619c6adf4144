/* With GOTRACEBACK=crash, a panic or a fatal error ends in SIGABRT.
 *
 * A goroutine that panics points at a record in the frame of runtime.gopanic(), which holds the panic's value. By then
 * an error has been replaced with its text. A fatal error's text is printed by a closure, which stays in its frame. */
#include "tools/analyze/crash/panic.h"

#include "base/text.h"
#include "image/elf/elf_image.h"
#include "machine/stack_frame.h"
#include "target/unwind/goroutine.h"
#include "target/unwind/unwind.h"

#include <string.h>

enum { TYPE_KIND = 23, KIND_BITS = 31, KIND_STRING = 24, VALUE_WORDS = 2 };
enum { MOST_FRAMES = 32, LARGEST_FRAME = 128, CLOSURE_INSTRUCTIONS = 32, CLOSURE_WORDS = 2, LONGEST_ERROR = 200 };
enum { SEARCHED_DATA = 64 << 20, MOST_GOROUTINES = 10000 };

static uint64_t word_at(struct snapshot *snapshot, uint64_t address)
{
    return snapshot_integer(snapshot, address, WORD_BYTES);
}

/* The value is a type and a pointer, at or near the start of the record. */
static const char *read_value(struct snapshot *snapshot, uint64_t record)
{
    for (uint64_t place = record; place <= record + VALUE_WORDS * WORD_BYTES; place += WORD_BYTES) {
        uint64_t type = word_at(snapshot, place);
        uint64_t string = word_at(snapshot, place + WORD_BYTES);
        if (space_module_at(snapshot->space, type) &&
            (snapshot_integer(snapshot, type + TYPE_KIND, 1) & KIND_BITS) == KIND_STRING)
            return panic_text(snapshot, word_at(snapshot, string), word_at(snapshot, string + WORD_BYTES));
    }
    return NULL;
}

static bool find_panic(struct snapshot *snapshot, const struct stack *stack, struct panic *out)
{
    uint64_t record = 0;
    VECTOR_EACH(frame, stack) {
        struct goroutine goroutine;
        if (!record && frame->is_interrupted && module_is_go(frame->module) &&
            goroutine_of_frame(snapshot, frame, &goroutine) && frame_sp(frame) < goroutine.panic)
            record = goroutine.panic;
        if (record && frame_sp(frame) > record) {
            *out = (struct panic){read_value(snapshot, record), .frame = frame - stack->items};
            return true;
        }
    }
    return false;
}

static bool prints_fatal_error(struct snapshot *snapshot, uint64_t function)
{
    static const char start[] = "fatal error: ";
    struct machine_instruction each;
    for (int count = 0; count < CLOSURE_INSTRUCTIONS && snapshot_decode(snapshot, function, &each); count++) {
        uint64_t named[MOST_NAMED_ADDRESSES];
        for (size_t left = decoder_named_addresses(&each, named); left; left--)
            if (string_equals(snapshot_string(snapshot, named[left - 1], strlen(start)) ?: "", start))
                return true;
        function += each.length;
    }
    return false;
}

/* A closure is its code's address and then what it has captured. */
static const char *read_closure(struct snapshot *snapshot, const struct frame *frame, uint64_t closure)
{
    uint64_t function = word_at(snapshot, closure);
    if (!snapshot_is_code(snapshot, function) || !prints_fatal_error(snapshot, function))
        return NULL;
    for (uint64_t word = 1; word <= CLOSURE_WORDS; word++) {
        uint64_t text = word_at(snapshot, closure + word * WORD_BYTES);
        uint64_t length = word_at(snapshot, closure + (word + 1) * WORD_BYTES);
        if (space_module_at(snapshot->space, text) == frame->module && length <= LONGEST_ERROR)
            return panic_text(snapshot, text, length);
    }
    return NULL;
}

static bool find_fatal_error(struct snapshot *snapshot, const struct stack *stack, struct panic *out)
{
    for (size_t index = 0; index + 1 < smaller(stack->count, MOST_FRAMES); index++) {
        const struct frame *frame = &stack->items[index];
        uint64_t size = frame->frame_address - frame_sp(frame);
        if (size > LARGEST_FRAME || !module_is_go(frame->module))
            continue;
        for (uint64_t offset = 0; offset < size; offset += WORD_BYTES) {
            const char *message = read_closure(snapshot, frame, frame_sp(frame) + offset);
            if (message) {
                *out = (struct panic){message, .frame = index + 1, .kind = PANIC_FATAL_ERROR};
                return true;
            }
        }
    }
    return false;
}

/* The runtime keeps them all in a slice, with the main one first. Returns the address of that variable, or 0. */
static uint64_t find_goroutines(struct snapshot *snapshot, const struct module *module, struct goroutine *first)
{
    GElf_Shdr data = {0};
    elf_image_named_section(module->image, ".bss", &data);
    for (uint64_t offset = 0; offset < smaller(data.sh_size, SEARCHED_DATA); offset += WORD_BYTES) {
        uint64_t place = module->bias + data.sh_addr + offset;
        uint64_t slice[3]; /* the items, how many there are, and how many there is room for */
        if (snapshot_read(snapshot, place, slice, sizeof slice) && slice[1] && slice[1] <= slice[2] &&
            slice[2] <= INT32_MAX && goroutine_read(snapshot, word_at(snapshot, slice[0]), first))
            return place;
    }
    return 0;
}

/* All that sleep have left their stacks at one place, and those that have ended at another. */
static void add_sleepers(struct snapshot *snapshot, const struct module *module, struct panic *out)
{
    struct goroutine first;
    uint64_t slice = find_goroutines(snapshot, module, &first);
    for (uint64_t index = 0; slice && index < smaller(word_at(snapshot, slice + WORD_BYTES), MOST_GOROUTINES);
         index++) {
        struct goroutine each;
        if (goroutine_read(snapshot, word_at(snapshot, word_at(snapshot, slice) + index * WORD_BYTES), &each) &&
            each.pc == first.pc)
            VECTOR_PUSH(&snapshot->arena, &out->sleepers,
                        unwind_from(snapshot, goroutine_saved_frame(snapshot, &each)));
    }
}

bool go_panic_find(struct snapshot *snapshot, const struct stack *stack, struct panic *out)
{
    if (!find_fatal_error(snapshot, stack, out))
        return find_panic(snapshot, stack, out);
    if (string_equals(out->message, "stack overflow"))
        out->kind = PANIC_STACK_OVERFLOW;
    if (strstr(out->message, "deadlock!")) {
        out->kind = PANIC_DEADLOCK;
        add_sleepers(snapshot, stack->items[out->frame - 1].module, out);
    }
    return true;
}
