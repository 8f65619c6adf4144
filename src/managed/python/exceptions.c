#include "managed/python/exceptions.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/python/state_layout.h"

#include <inttypes.h>

enum { IS_HEAP_TYPE = 1 << 9, IS_EXCEPTION_TYPE = 1 << 30 }; /* flags of a type */
enum { MOST_CAUSES = 32, MOST_ENTRIES = 1 << 17, MOST_ARGUMENTS = 8, MOST_BASES = 32, LONGEST_NAME = 256 };
enum { DIGIT_BITS = 30, MOST_DIGITS = 2 };

static uint64_t type_of(struct python_memory *memory, uint64_t object)
{
    return object ? python_word(memory, object + PYTHON_OBJECT_TYPE) : 0;
}

static bool has_flag(struct python_memory *memory, uint64_t type, uint64_t flag)
{
    return type && python_word(memory, type + PYTHON_TYPE_FLAGS) & flag;
}

static const char *name_in_c(struct python_memory *memory, uint64_t type)
{
    return snapshot_string(memory->snapshot, python_word(memory, type + PYTHON_TYPE_NAME), LONGEST_NAME) ?: "?";
}

static bool derives_from(struct python_memory *memory, uint64_t type, const char *builtin)
{
    for (int count = 0; type && count < MOST_BASES; count++, type = python_word(memory, type + PYTHON_TYPE_BASE))
        if (!has_flag(memory, type, IS_HEAP_TYPE) && string_equals(name_in_c(memory, type), builtin))
            return true;
    return false;
}

/* As a traceback has it. */
static const char *name_type(struct python_memory *memory, uint64_t type)
{
    const struct python_state_layout *layout = python_state_layout_of(memory->layout->minor);
    const char *name = has_flag(memory, type, IS_HEAP_TYPE)
                           ? python_string(memory, python_word(memory, type + layout->type_name))
                           : NULL;
    if (!name)
        return name_in_c(memory, type);
    const char *module =
        python_string(memory, python_item(memory, python_word(memory, type + PYTHON_TYPE_DICTIONARY), "__module__"));
    return !module || string_equals(module, "__main__") || string_equals(module, "builtins")
               ? name
               : arena_format(&memory->snapshot->arena, "%s.%s", module, name);
}

/* From 3.12 the word before the digits has the sign in its low bits. */
static bool add_integer(struct python_memory *memory, uint64_t object, struct text *out)
{
    uint64_t head = python_word(memory, object + PYTHON_OBJECT_SIZE);
    bool is_negative = memory->layout->minor == 11 ? (int64_t)head < 0 : (head & 3) == 2;
    uint64_t count = memory->layout->minor > 11 ? head >> 3 : is_negative ? -head : head;
    uint64_t value = 0;
    if (count > MOST_DIGITS)
        return false;
    while (count--)
        value = value << DIGIT_BITS | python_int(memory, object + PYTHON_INTEGER_DIGITS + count * sizeof(uint32_t));
    text_format(out, "%s%" PRIu64, is_negative ? "-" : "", value);
    return true;
}

static void add_value(struct python_memory *memory, uint64_t object, bool quotes, struct text *out)
{
    const char *text = python_string(memory, object);
    if (text)
        text_format(out, quotes ? "'%s'" : "%s", text);
    else if (python_is_a(memory, object, "NoneType"))
        text_add(out, "None");
    else if (!python_is_a(memory, object, "int") || !add_integer(memory, object, out))
        text_format(out, "<%s>", name_in_c(memory, type_of(memory, object)));
}

static bool is_something(struct python_memory *memory, uint64_t object)
{
    return object && !python_is_a(memory, object, "NoneType");
}

static bool add_os_error(struct python_memory *memory, uint64_t object, struct text *out)
{
    uint64_t parts[3] = {0};
    snapshot_read(memory->snapshot, object + PYTHON_OS_ERROR_NUMBER, parts, sizeof parts);
    if (!parts[0] || !parts[1])
        return false;
    text_add(out, "[Errno ");
    add_value(memory, parts[0], false, out);
    text_add(out, "] ");
    add_value(memory, parts[1], false, out);
    if (is_something(memory, parts[2])) {
        text_add(out, ": ");
        add_value(memory, parts[2], true, out);
    }
    return true;
}

/* `arguments` is a tuple, or the one argument. */
static void add_arguments(struct python_memory *memory, uint64_t type, uint64_t arguments, struct text *out)
{
    bool is_tuple = python_is_a(memory, arguments, "tuple");
    uint64_t count = is_tuple ? python_word(memory, arguments + PYTHON_OBJECT_SIZE) : is_something(memory, arguments);
    uint64_t items = arguments + python_state_layout_of(memory->layout->minor)->tuple_items;
    if (count == 1 ||
        (count && (derives_from(memory, type, "SyntaxError") || derives_from(memory, type, "BaseExceptionGroup")))) {
        add_value(memory, is_tuple ? python_word(memory, items) : arguments, derives_from(memory, type, "KeyError"),
                  out);
        return;
    }
    for (uint64_t index = 0; index < smaller(count, MOST_ARGUMENTS); index++) {
        text_add(out, index ? ", " : "(");
        add_value(memory, python_word(memory, items + index * WORD_BYTES), true, out);
    }
    text_add(out, count > MOST_ARGUMENTS ? ", ...)" : count ? ")" : "");
}

static const char *message_of(struct python_memory *memory, uint64_t type, uint64_t instance, uint64_t arguments)
{
    SCOPED(text_free) struct text text = {0};
    if (!instance || !derives_from(memory, type, "OSError") || !add_os_error(memory, instance, &text))
        add_arguments(memory, type, arguments, &text);
    return text.length ? arena_string(&memory->snapshot->arena, text.bytes) : NULL;
}

/* A traceback starts with the outermost frame. A part of one would blame the wrong place, so that gives none. */
static struct managed_frames read_traceback(struct python *python, uint64_t entry)
{
    struct python_memory *memory = &python->memory;
    struct managed_frames frames = {0};
    for (; is_something(memory, entry); entry = python_word(memory, entry + PYTHON_TRACEBACK_NEXT)) {
        uint64_t object = python_word(memory, entry + PYTHON_TRACEBACK_FRAME);
        uint64_t frame = python_word(memory, object + PYTHON_FRAME_OBJECT_FRAME);
        uint64_t code = python_reference(memory, frame + memory->layout->frame_code);
        int32_t offset = (int32_t)python_int(memory, entry + PYTHON_TRACEBACK_OFFSET);
        const struct managed_frame *shown =
            python_frame_at(python, code, code + memory->layout->code_instructions + offset);
        if (!shown || !python_is_a(memory, entry, "traceback") || frames.count == MOST_ENTRIES ||
            !python_spend(memory, sizeof *shown))
            return (struct managed_frames){0};
        VECTOR_PUSH(&memory->snapshot->arena, &frames, *shown);
    }
    for (size_t index = 0; index < frames.count / 2; index++) {
        struct managed_frame outer = frames.items[index];
        frames.items[index] = frames.items[frames.count - 1 - index];
        frames.items[frames.count - 1 - index] = outer;
    }
    return frames;
}

static uint64_t cause_of(struct python_memory *memory, uint64_t object)
{
    bool hides_context = snapshot_integer(memory->snapshot, object + PYTHON_EXCEPTION_HIDES_CONTEXT, 1);
    return python_word(memory, object + PYTHON_EXCEPTION_CAUSE)
               ?: hides_context ? 0
                                : python_word(memory, object + PYTHON_EXCEPTION_CONTEXT);
}

static struct managed_exception *read_chain(struct python *python, uint64_t object)
{
    struct python_memory *memory = &python->memory;
    struct managed_exception *first = NULL;
    struct managed_exception *last = NULL;
    uint64_t seen[MOST_CAUSES];
    for (size_t count = 0; count < MOST_CAUSES; count++, object = cause_of(memory, object)) {
        uint64_t type = type_of(memory, object);
        for (size_t index = 0; index < count; index++)
            type = seen[index] == object ? 0 : type;
        if (!has_flag(memory, type, IS_EXCEPTION_TYPE))
            break;
        seen[count] = object;
        struct managed_exception *exception = ARENA_NEW(&memory->snapshot->arena, struct managed_exception);
        *exception = (struct managed_exception){
            name_type(memory, type),
            message_of(memory, type, object, python_word(memory, object + PYTHON_EXCEPTION_ARGUMENTS)),
            read_traceback(python, python_word(memory, object + PYTHON_EXCEPTION_TRACEBACK))};
        if (last)
            last->cause = exception;
        first = first ?: exception;
        last = exception;
    }
    return first;
}

const struct managed_exception *python_exception(struct python *python, uint64_t object)
{
    return read_chain(python, object);
}

/* 3.11 keeps the traceback apart, and puts off making an exception that C has raised: its value is then the arguments.
 */
const struct managed_exception *python_exception_in_flight(struct python *python, const struct python_thread *thread)
{
    struct python_memory *memory = &python->memory;
    uint64_t slot = thread->state + python_state_layout_of(memory->layout->minor)->thread_exception;
    uint64_t type = python_word(memory, slot);
    if (memory->layout->minor > 11)
        return read_chain(python, type);
    if (!has_flag(memory, type, IS_EXCEPTION_TYPE))
        return NULL;
    uint64_t value = python_word(memory, slot + WORD_BYTES);
    struct managed_exception *exception = read_chain(python, value);
    if (!exception) {
        exception = ARENA_NEW(&memory->snapshot->arena, struct managed_exception);
        *exception = (struct managed_exception){name_type(memory, type), message_of(memory, type, 0, value)};
    }
    exception->trace = read_traceback(python, python_word(memory, slot + 2L * WORD_BYTES));
    return exception;
}
