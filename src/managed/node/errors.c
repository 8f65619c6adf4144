#include "managed/node/errors.h"

#include "base/text.h"
#include "machine/stack_frame.h"

#include <stdlib.h>

enum { LONGEST_KEY = 16, LONGEST_MESSAGE = 4096, LONGEST_TRACE = 1 << 18, MOST_PROPERTIES = 1024 };
enum { MOST_PROTOTYPES = 32, MOST_CAUSES = 8, MOST_SITES = 1024 };
enum { MAP_SIZES = 8, MAP_BITS = 16, MAP_PROTOTYPE = 24, MAP_DESCRIPTORS = 40, OBJECT_PROPERTIES = 8 };
enum { COUNT_SHIFT = 10, COUNT_MASK = 1023, IS_DICTIONARY = 1 << 21 }; /* in a map's bits */
enum { IS_IN_DESCRIPTOR = 32, INDEX_SHIFT = 19, INDEX_MASK = 1023 };   /* in a property's details */
enum { FIRST_DESCRIPTOR = 24, FIRST_IN_DICTIONARY = 6, ENTRY_WORDS = 3, ODDBALL_TEXT = 16, NUMBER_VALUE = 8 };
enum { SITE_OFFSET = 32, SITE_FLAGS = 40, SITE_HAS_POSITION = 3 << 6 };

struct property {
    uint64_t key, value;
};

static struct property described_property(struct v8_memory *memory, uint64_t object, uint64_t map, uint64_t index)
{
    uint64_t descriptors = v8_field(memory, map, MAP_DESCRIPTORS);
    uint64_t entry = FIRST_DESCRIPTOR + index * ENTRY_WORDS * WORD_BYTES;
    uint64_t key = v8_field(memory, descriptors, entry);
    uint32_t details = v8_small(memory, descriptors, entry + WORD_BYTES);
    if (details & IS_IN_DESCRIPTOR)
        return (struct property){key, v8_field(memory, descriptors, entry + 2L * WORD_BYTES)};
    /* The first fields are at the end of the object, and the others in an array. */
    uint64_t sizes = v8_field(memory, map, MAP_SIZES);
    uint64_t word = (uint8_t)(sizes >> 8) + (details >> INDEX_SHIFT & INDEX_MASK);
    if (word < (uint8_t)sizes)
        return (struct property){key, v8_field(memory, object, WORD_BYTES * word)};
    uint64_t rest = v8_field(memory, object, OBJECT_PROPERTIES);
    return (struct property){key, v8_field(memory, rest, V8_ARRAY_DATA + WORD_BYTES * (word - (uint8_t)sizes))};
}

/* Its key is 0 past the last. */
static struct property property_at(struct v8_memory *memory, uint64_t object, uint64_t index)
{
    uint64_t map = v8_field(memory, object, 0);
    uint64_t bits = v8_field(memory, map, MAP_BITS);
    if (index == MOST_PROPERTIES || (!(bits & IS_DICTIONARY) && index >= (bits >> COUNT_SHIFT & COUNT_MASK)))
        return (struct property){0};
    if (!(bits & IS_DICTIONARY))
        return described_property(memory, object, map, index);
    uint64_t dictionary = v8_field(memory, object, OBJECT_PROPERTIES);
    uint64_t entry = FIRST_IN_DICTIONARY + ENTRY_WORDS * index;
    return (struct property){v8_item(memory, dictionary, entry), v8_item(memory, dictionary, entry + 1)};
}

static bool is_object(struct v8_memory *memory, uint64_t value)
{
    uint64_t type = v8_type(memory, value);
    return type >= memory->layout->told.object_type && type != V8_NO_TYPE;
}

static uint64_t own_property(struct v8_memory *memory, uint64_t object, const char *name)
{
    struct property each;
    for (uint64_t index = 0; (each = property_at(memory, object, index)).key; index++)
        if (v8_string_length(memory, each.key) == strlen(name) &&
            string_equals(v8_string(memory, each.key, LONGEST_KEY) ?: "", name))
            return each.value;
    return 0;
}

/* No getter is run, so a class that has one for its constructor is known by the class that it extends. */
static const char *class_of(struct v8_memory *memory, uint64_t object)
{
    for (unsigned depth = 0; depth < MOST_PROTOTYPES && is_object(memory, object); depth++) {
        uint64_t function = own_property(memory, object, "constructor");
        uint64_t shared = v8_field(memory, function, WORD_BYTES * memory->layout->walk.function_shared);
        const char *name = is_object(memory, function) ? v8_function_name(memory, shared) : NULL;
        if (name && *name)
            return name;
        object = v8_field(memory, v8_field(memory, object, 0), MAP_PROTOTYPE);
    }
    return "Object";
}

/* "name (file:line:column)", or only "file:line:column". */
static void parse_line(struct arena *arena, char *text, struct managed_frames *out)
{
    struct managed_frame frame = {"<anonymous>"};
    text += string_starts_with(text, "async ") ? strlen("async ") : 0;
    char *place = string_ends_with(text, ")") ? strstr(text, " (") : NULL;
    if (place) {
        text[strlen(text) - 1] = 0;
        *place = 0;
        frame.function = text;
        text = place + strlen(" (");
    }
    char *column = strrchr(text, ':');
    char *line = column ? memrchr(text, ':', column - text) : NULL;
    if (line) {
        *line = 0;
        frame.line = (int)smaller(strtoul(line + 1, NULL, 10), INT32_MAX);
    }
    v8_set_file(arena, line ? text : NULL, &frame);
    managed_frames_add(arena, out, frame);
}

/* The message comes first, and may quote another trace. */
static void parse_trace(struct v8_memory *memory, uint64_t string, struct managed_exception *out)
{
    static const char mark[] = "\n    at ";
    const char *text = v8_string(memory, string, LONGEST_TRACE) ?: "";
    const char *message = out->message && strchr(out->message, '\n') ? strstr(text, out->message) : NULL;
    text = strstr(message ? message + strlen(out->message) : text, mark);
    while (text && string_starts_with(text, mark)) {
        text += strlen(mark);
        size_t length = strcspn(text, "\n");
        parse_line(&memory->snapshot->arena, arena_copy(&memory->snapshot->arena, text, length), &out->trace);
        text += length;
    }
}

static void read_sites(struct v8_memory *memory, struct v8_lines *lines, uint64_t sites, struct managed_frames *out)
{
    const struct v8_layout *layout = memory->layout;
    uint64_t site = 0;
    for (uint64_t index = 0;
         index < MOST_SITES && v8_type(memory, site = v8_item(memory, sites, index)) == layout->told.site_type;
         index++) {
        uint64_t function = v8_field(memory, site, layout->version->site_function);
        uint64_t shared = v8_field(memory, function, WORD_BYTES * layout->walk.function_shared);
        int64_t place = v8_small(memory, site, SITE_OFFSET);
        if (!(v8_small(memory, site, SITE_FLAGS) & SITE_HAS_POSITION))
            place = v8_position_in_bytecode(memory, v8_bytecode_of(memory, shared), place);
        v8_add_frame(memory, lines, shared, place, out);
    }
}

/* V8 keeps it under a symbol of its own: as a list of calls until the program asks for it, and from then on as text. */
static void read_trace(struct v8_memory *memory, struct v8_lines *lines, uint64_t error, struct managed_exception *out)
{
    const struct v8_constants *told = &memory->layout->told;
    parse_trace(memory, own_property(memory, error, "stack"), out);
    struct property each;
    for (uint64_t index = 0; !out->trace.count && (each = property_at(memory, error, index)).key; index++) {
        if (v8_type(memory, each.key) != told->symbol_type)
            continue;
        if (v8_type(memory, each.value) == told->stack_data_type)
            each.value = v8_field(memory, each.value, WORD_BYTES);
        if (v8_type(memory, each.value) == told->fixed_array_type)
            read_sites(memory, lines, each.value, &out->trace);
        else
            parse_trace(memory, each.value, out);
    }
}

static struct managed_exception read_value(struct v8_memory *memory, struct v8_lines *lines, uint64_t value)
{
    struct arena *arena = &memory->snapshot->arena;
    const struct v8_constants *told = &memory->layout->told;
    if (!(uint32_t)value)
        return (struct managed_exception){"a number", arena_format(arena, "%d", (int32_t)(value >> 32))};
    if (v8_type(memory, value) == told->number_type) {
        double number = 0;
        memcpy(&number, &(uint64_t){v8_field(memory, value, NUMBER_VALUE)}, sizeof number);
        return (struct managed_exception){"a number", arena_format(arena, "%.15g", number)};
    }
    if (v8_type(memory, value) == told->oddball_type)
        return (struct managed_exception){v8_string(memory, v8_field(memory, value, ODDBALL_TEXT), LONGEST_KEY)};
    if (v8_is_string(memory, value))
        return (struct managed_exception){"a string", v8_string(memory, value, LONGEST_MESSAGE)};
    if (!is_object(memory, value))
        return (struct managed_exception){0};
    struct managed_exception exception = {class_of(memory, value),
                                          v8_string(memory, own_property(memory, value, "message"), LONGEST_MESSAGE)};
    read_trace(memory, lines, value, &exception);
    return exception;
}

const struct managed_exception *v8_read_thrown(struct v8_memory *memory, struct v8_lines *lines, uint64_t value)
{
    const struct managed_exception *first = NULL;
    const struct managed_exception **link = &first;
    uint64_t seen[MOST_CAUSES];
    for (size_t count = 0; count < MOST_CAUSES; count++) {
        struct managed_exception read = read_value(memory, lines, value);
        if (!read.type)
            break;
        struct managed_exception *kept = arena_copy(&memory->snapshot->arena, &read, sizeof read);
        *link = kept;
        link = &kept->cause;
        seen[count] = value;
        value = is_object(memory, value) ? own_property(memory, value, "cause") : 0;
        for (size_t index = 0; index <= count; index++)
            value = value == seen[index] ? 0 : value;
        if (!value)
            break;
    }
    return first;
}
