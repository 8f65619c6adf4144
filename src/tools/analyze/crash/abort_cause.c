#include "tools/analyze/crash/abort_cause.h"

#include "base/text.h"
#include "image/elf/demangle.h"
#include "image/unwind/eh_frame.h"
#include "machine/page.h"
#include "machine/stack_frame.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_MESSAGE = 1000, SEARCHED_DATA = 4 << 20, SEARCHED_STORAGE = 16 << 10, DEEPEST_BASE = 8 };
enum { LIBRARY_FRAMES = 8, RETHROW_FRAMES = 12, LARGEST_HANDLER = 4096 };

/* The Itanium C++ ABI puts this header just before a thrown object. */
enum { HEADER_TYPE = 0, HEADER_TERMINATE = 24, HEADER_CLASS = 80, HEADER_SIZE = 112 };
enum { TYPE_NAME = 8, TYPE_BASE = 16 };
static const uint64_t gnu_class = 0x474e5543432b2b00; /* "GNUCC++", then 1 if it stands for another that was rethrown */

/* glibc maps pages for the message, and starts them with their size. */
static const char *message_at(struct snapshot *snapshot, uint64_t address)
{
    if (!address || address % PAGE_BYTES || snapshot_integer(snapshot, address, 4) != PAGE_BYTES)
        return NULL;
    const char *message = snapshot_string(snapshot, address + 4, LONGEST_MESSAGE);
    if (!message || !isprint((unsigned char)*message))
        return NULL;
    return arena_copy(&snapshot->arena, message, strlen(message) - string_ends_with(message, "\n"));
}

/* A static program that is stripped has the variable, but not its name. */
static const char *search_program(struct snapshot *snapshot, const struct module *program)
{
    VECTOR_EACH(region, &snapshot->regions) {
        if (!region->writable || region->start >= program->end || region->end <= program->start)
            continue;
        uint64_t end = smaller(smaller(region->end, program->end), region->start + SEARCHED_DATA);
        for (uint64_t place = region->start; place < end; place += WORD_BYTES) {
            const char *message = message_at(snapshot, snapshot_integer(snapshot, place, WORD_BYTES));
            if (message)
                return message;
        }
    }
    return NULL;
}

const char *abort_message(struct snapshot *snapshot)
{
    uint64_t variable = snapshot_find_symbol(snapshot, "__abort_msg");
    if (variable)
        return message_at(snapshot, snapshot_integer(snapshot, variable, WORD_BYTES));
    VECTOR_EACH(module, space_modules(snapshot->space))
        if ((*module)->is_program)
            return search_program(snapshot, *module);
    return NULL;
}

/* The header that some word in the range points `offset` bytes into, or 0. */
static uint64_t find_header(struct snapshot *snapshot, uint64_t start, uint64_t end, uint64_t offset)
{
    for (uint64_t place = start; place < end; place += WORD_BYTES) {
        uint64_t header = snapshot_integer(snapshot, place, WORD_BYTES) - offset;
        uint64_t class = header % 16 ? 0 : snapshot_integer(snapshot, header + HEADER_CLASS, WORD_BYTES);
        if (class == gnu_class)
            return header;
        if (class == gnu_class + 1)
            return snapshot_integer(snapshot, header, WORD_BYTES) - HEADER_SIZE;
    }
    return 0;
}

static const char *type_name(struct snapshot *snapshot, uint64_t type)
{
    return snapshot_string(snapshot, snapshot_integer(snapshot, type + TYPE_NAME, WORD_BYTES), LONGEST_MESSAGE);
}

static bool keeps_message(struct snapshot *snapshot, uint64_t type)
{
    for (int depth = 0; depth < DEEPEST_BASE;
         depth++, type = snapshot_integer(snapshot, type + TYPE_BASE, WORD_BYTES)) {
        const char *name = type_name(snapshot, type);
        if (!name)
            return false;
        if (string_equals(name, "St13runtime_error") || string_equals(name, "St11logic_error"))
            return true;
    }
    return false;
}

/* Or in a cold part that the function jumps to. It needs no symbols. */
static bool is_in_function(struct snapshot *snapshot, const struct frame *frame, uint64_t function)
{
    const struct module *module = frame->module;
    if (!module || !module->image || space_module_at(snapshot->space, function) != module)
        return false;
    const struct frame_range *whole = frame_range_at(module->image, function - module->bias);
    const struct frame_range *part = frame_range_at(module->image, frame_site(frame) - module->bias);
    if (!whole || !part || whole == part)
        return whole && part;
    uint64_t end = smaller(whole->end + module->bias, function + LARGEST_HANDLER);
    struct machine_instruction each;
    for (uint64_t address = function; address < end && snapshot_decode(snapshot, address, &each);
         address += each.length)
        if (each.operation != MACHINE_CALL && each.target - module->bias - part->start < part->end - part->start)
            return true;
    return false;
}

static bool goes_on_unwinding(const char *symbol)
{
    return string_equals(symbol, "__cxa_rethrow") || string_starts_with(symbol, "_ZSt17rethrow_exception") ||
           string_equals(symbol, "_Unwind_Resume") || string_equals(symbol, "__clang_call_terminate");
}

/* gcc 14 has the functions that throw again terminate in their cold parts, which a stripped library does not name. */
static bool is_throwing_again(struct snapshot *snapshot, const struct stack *stack)
{
    static const char *const names[] = {"__cxa_rethrow", "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE"};
    for (size_t name = 0; name < COUNT_OF(names); name++) {
        uint64_t function = snapshot_find_symbol(snapshot, names[name]);
        for (size_t index = 0; function && index < smaller(stack->count, RETHROW_FRAMES); index++)
            if (is_in_function(snapshot, &stack->items[index], function))
                return true;
    }
    return false;
}

struct exception abort_exception(struct snapshot *snapshot, const struct thread *thread, const struct stack *stack)
{
    struct exception exception = {0};
    uint64_t terminating = 0;
    bool has_unwound = false;
    VECTOR_EACH(frame, stack) {
        if (!terminating && string_equals(frame_symbol(frame), "_ZSt9terminatev"))
            terminating = frame_sp(frame);
        has_unwound |= goes_on_unwinding(frame_symbol(frame));
    }

    /* The thread's current exception is in a thread-local variable, just below the thread pointer unless
     * libstdc++ was loaded late. In that case the frames that threw it still point at it. */
    uint64_t base = thread_pointer(&thread->registers);
    uint64_t header = 0;
    for (uint64_t back = WORD_BYTES; !header && back <= SEARCHED_STORAGE && base - back != frame_sp(stack->items);
         back += WORD_BYTES)
        header = find_header(snapshot, base - back, base - back + WORD_BYTES, 0);
    if (!header && terminating)
        header = find_header(snapshot, terminating - PAGE_BYTES / 4, terminating + PAGE_BYTES / 4, HEADER_CLASS);

    uint64_t type = header ? snapshot_integer(snapshot, header + HEADER_TYPE, WORD_BYTES) : 0;
    const char *name = type_name(snapshot, type);
    if (!name)
        return exception;
    exception.type = demangle_type(&snapshot->arena, name);
    uint64_t handler = snapshot_integer(snapshot, header + HEADER_TERMINATE, WORD_BYTES);
    exception.is_uncaught = terminating != 0;
    exception.has_unwound = has_unwound || is_throwing_again(snapshot, stack);
    for (size_t index = 0; index < smaller(stack->count, LIBRARY_FRAMES); index++)
        exception.is_uncaught |= is_in_function(snapshot, &stack->items[index], handler);
    if (keeps_message(snapshot, type))
        exception.what = snapshot_string(
            snapshot, snapshot_integer(snapshot, header + HEADER_SIZE + WORD_BYTES, WORD_BYTES), LONGEST_MESSAGE);
    return exception;
}
