/* Rust fixes no order for the fields of a struct, so each is known by what it points at.
 *
 * While a panic's hook runs, and until it aborts, a frame holds the hook's argument: a `&dyn Any` for the message, near
 * a pointer to the location. Once a panic unwinds, those frames are gone, and only the message is left, in an exception
 * on the heap. If the unwinding then has to stop, a second panic of the library's own aborts. */
#include "tools/analyze/crash/panic.h"

#include "base/text.h"
#include "image/elf/elf_image.h"
#include "machine/page.h"
#include "machine/stack_frame.h"
#include "target/c_library.h"

#include <string.h>

enum { MOST_FRAMES = 24, LARGEST_FRAME = 4096, NEARBY_WORDS = 4, LONGEST_PATH = 4096, MOST_LINES = 1 << 24 };
enum { SEARCHED_HEAP = 256 << 20, CHUNK = 64 << 10, EXCEPTION_WORDS = 12, MOST_EXCEPTIONS = 2 };

/* The start of the table of a `dyn Any`. */
struct any_table {
    uint64_t drop, size, alignment, type_id;
};

static bool read_any_table(struct snapshot *snapshot, uint64_t address, struct any_table *out)
{
    return address % WORD_BYTES == 0 && space_module_at(snapshot->space, address) &&
           snapshot_read(snapshot, address, out, sizeof *out) && out->size < PAGE_BYTES &&
           __builtin_popcountll(out->alignment) == 1 && snapshot_is_code(snapshot, out->type_id);
}

/* A `&str` is a pointer and a length. A String has a capacity too, which is no less. Until the panic unwinds, that may
 * be beside a pointer to the arguments that it was made of, which are on the stack. */
static const char *read_message(struct snapshot *snapshot, uint64_t address, const struct any_table *table)
{
    uint64_t words[4];
    size_t count = table->size / WORD_BYTES;
    if (count < 2 || table->size > sizeof words || !snapshot_read(snapshot, address, words, table->size))
        return NULL;
    if (count == 2)
        return panic_text(snapshot, words[0], words[1]);
    uint64_t pointer = 0;
    uint64_t length = UINT64_MAX;
    size_t taken = 0;
    for (size_t index = 0; index < count; index++) {
        if (count == 3 || words[index] - address > LARGEST_FRAME) {
            pointer = larger(pointer, words[index]);
            length = smaller(length, words[index]);
            taken++;
        }
    }
    return taken == 3 ? panic_text(snapshot, pointer, length) : NULL;
}

static const char *read_location(struct snapshot *snapshot, uint64_t address)
{
    struct {
        uint64_t file, length;
        uint32_t line, column;
    } location;
    if (!space_module_at(snapshot->space, address) || !snapshot_read(snapshot, address, &location, sizeof location) ||
        !space_module_at(snapshot->space, location.file) || location.length > LONGEST_PATH || !location.line ||
        location.line > MOST_LINES || !location.column || location.column > MOST_LINES)
        return NULL;
    const char *file = panic_text(snapshot, location.file, location.length);
    return file && strlen(file) == location.length
               ? arena_format(&snapshot->arena, "%s:%u:%u", file, location.line, location.column)
               : NULL;
}

/* The message lies in the frame of one of the next few callers. */
static bool read_hook_argument(struct snapshot *snapshot, uint64_t slot, struct panic *out)
{
    uint64_t value = snapshot_integer(snapshot, slot, WORD_BYTES);
    struct any_table table;
    if (value - slot > LARGEST_FRAME ||
        !read_any_table(snapshot, snapshot_integer(snapshot, slot + WORD_BYTES, WORD_BYTES), &table))
        return false;
    for (int word = 1; !out->location && word <= NEARBY_WORDS; word++)
        out->location =
            read_location(snapshot, snapshot_integer(snapshot, slot + (word + 1) * WORD_BYTES, WORD_BYTES))
                ?: read_location(snapshot, snapshot_integer(snapshot, slot - word * WORD_BYTES, WORD_BYTES));
    out->message = out->location ? read_message(snapshot, value, &table) : NULL;
    return out->location != NULL;
}

/* A panic that was caught long ago may have left the same in a variable that is not yet set, so symbols have a say. */
static bool find_hook_argument(struct snapshot *snapshot, const struct stack *stack, struct panic *out)
{
    for (size_t index = 0; index < smaller(stack->count, MOST_FRAMES); index++) {
        const struct frame *frame = &stack->items[index];
        if (c_library_is_module(frame->module) || (*frame_symbol(frame) && !strstr(frame_symbol(frame), "panic")))
            continue;
        uint64_t size = smaller(frame->frame_address - frame_sp(frame), LARGEST_FRAME);
        for (uint64_t offset = 0; offset < size; offset += WORD_BYTES) {
            struct panic found = {.frame = index};
            if (read_hook_argument(snapshot, frame_sp(frame) + offset, &found) && (!out->location || found.message))
                *out = found;
            if (out->message)
                return true;
        }
        if (out->location)
            return true;
    }
    return false;
}

/* The unwinder's header, which starts with a mark and a function, is followed by a `Box<dyn Any>`. */
static void add_exception(struct snapshot *snapshot, uint64_t address, struct strings *messages)
{
    uint64_t words[EXCEPTION_WORDS];
    if (!snapshot_read(snapshot, address, words, sizeof words) || !snapshot_is_code(snapshot, words[1]))
        return;
    for (size_t index = 2; index + 1 < COUNT_OF(words); index++) {
        struct any_table table;
        const char *message =
            read_any_table(snapshot, words[index + 1], &table) ? read_message(snapshot, words[index], &table) : NULL;
        if (message) {
            VECTOR_PUSH(&snapshot->arena, messages, message);
            return;
        }
    }
}

/* It reads past the snapshot's store of pages, which a small core would keep. */
static void search_chunk(struct snapshot *snapshot, uint64_t start, size_t size, struct strings *messages)
{
    uint64_t words[CHUNK / WORD_BYTES];
    struct error *error = space_read(snapshot->space, start, words, size);
    for (size_t index = 0; !error && index < size / WORD_BYTES; index++)
        if (!memcmp(&words[index], "MOZ\0RUST", WORD_BYTES) || !memcmp(&words[index], "TSUR\0ZOM", WORD_BYTES))
            add_exception(snapshot, start + index * WORD_BYTES, messages);
    error_free(error);
}

/* Freeing an exception overwrites its mark. More than two mean that other threads are unwinding too. */
static const char *find_unwinding(struct snapshot *snapshot)
{
    struct strings messages = {0};
    uint64_t searched = 0;
    VECTOR_EACH(region, &snapshot->regions) {
        if (!region->writable || region->path[0] == '/')
            continue;
        for (uint64_t start = region->start; start < region->end && searched < SEARCHED_HEAP; start += CHUNK) {
            search_chunk(snapshot, start, smaller(region->end - start, CHUNK), &messages);
            searched += CHUNK;
        }
    }
    if (!messages.count || messages.count > MOST_EXCEPTIONS)
        return NULL;
    if (messages.count == 1)
        return messages.items[0];
    bool is_sorted = strcmp(messages.items[0], messages.items[1]) < 0;
    return arena_format(&snapshot->arena, "%s\" and \"%s", messages.items[!is_sorted], messages.items[is_sorted]);
}

/* The standard library reads this variable, and so holds its name. */
static bool has_rust_frames(const struct stack *stack)
{
    static const char name[] = "RUST_BACKTRACE";
    const struct module *tried = NULL;
    for (size_t index = 0; index < smaller(stack->count, MOST_FRAMES); index++) {
        const struct module *module = stack->items[index].module;
        if (!module || !module->image || module == tried || c_library_is_module(module))
            continue;
        tried = module;
        Elf_Data *data = elf_section_data(elf_image_named_section(module->image, ".rodata", &(GElf_Shdr){0}));
        if (data && data->d_buf && memmem(data->d_buf, data->d_size, name, strlen(name)))
            return true;
    }
    return false;
}

bool rust_panic_has_begun(const struct stack *stack)
{
    for (size_t index = 0; index < smaller(stack->count, MOST_FRAMES); index++)
        if (!stack->items[index].is_guess && strstr(frame_symbol(&stack->items[index]), "panic_with_hook"))
            return true;
    return false;
}

bool rust_panic_find(struct snapshot *snapshot, const struct stack *stack, struct panic *out)
{
    *out = (struct panic){0};
    if (!has_rust_frames(stack))
        return false;
    bool is_in_hook = find_hook_argument(snapshot, stack, out);
    if (is_in_hook && !strstr(out->location, "core/src/panicking.rs:"))
        return true;
    const char *earlier = find_unwinding(snapshot);
    if (earlier)
        *out = (struct panic){earlier, NULL, out->frame, PANIC_UNWOUND};
    return is_in_hook || earlier;
}
