/* Writes pprof's format. A routine is a location, whose id is 1 more than its index. A mapping has its file's own
 * addresses, so the processes that run one file share it, and none has its layout given away. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"
#include "output/pictures/pprof_fields.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

struct mapping {
    uint64_t id;
    struct code_mapping code;
    bool has_lines;
};

struct encoder {
    struct text profile;
    uint64_t pid_key;                /* the string that names the label of a sample's process; 0 if there is only one */
    struct table strings, functions; /* 1 more than the index of each; its id */
    struct table mappings_by_key;
    struct {
        VECTOR_OF(struct mapping *);
    } mappings;
    struct arena arena;
};

static void add_varint(struct text *out, uint64_t number)
{
    do {
        uint8_t byte = (number & 0x7f) | (number > 0x7f ? 0x80 : 0);
        text_append(out, &byte, 1);
        number >>= 7;
    } while (number);
}

static void add_number(struct text *out, unsigned field, uint64_t number)
{
    add_varint(out, field << WIRE_TYPE_BITS);
    add_varint(out, number);
}

/* Frees `inner`. */
static void add_nested(struct text *out, unsigned field, struct text *inner)
{
    add_varint(out, field << WIRE_TYPE_BITS | WIRE_NESTED);
    add_varint(out, inner->length);
    text_append(out, text_string(inner), inner->length);
    text_free(inner);
}

/* Returns its index in the table of strings. NULL is "". */
static uint64_t add_string(struct encoder *encoder, const char *untrusted)
{
    untrusted = untrusted ?: "";
    void **slot = table_slot(&encoder->strings, &encoder->arena, untrusted, strlen(untrusted));
    if (!*slot) {
        *slot = (void *)(uintptr_t)encoder->strings.count;
        struct text string = {0};
        label_add_name(&string, untrusted, "");
        add_nested(&encoder->profile, PROFILE_STRING, &string);
    }
    return (uintptr_t)*slot - 1;
}

static void add_value_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
    struct text type = {0};
    add_number(&type, VALUE_TYPE_NAME, add_string(encoder, name));
    add_number(&type, VALUE_TYPE_UNIT, add_string(encoder, unit));
    add_nested(&encoder->profile, field, &type);
}

/* A module whose file is not known has only its name. */
static uint64_t mapping_of(struct encoder *encoder, const struct routine *routine)
{
    struct code_mapping code = routine->site.mapping;
    code.path = code.path ?: routine->module;
    if (!code.path[0])
        return 0;
    const uint64_t key[] = {add_string(encoder, code.path), add_string(encoder, code.build_id), code.start};
    void **slot = table_slot(&encoder->mappings_by_key, &encoder->arena, key, sizeof key);
    if (!*slot) {
        struct mapping mapping = {encoder->mappings.count + 1, code};
        *slot = arena_copy(&encoder->arena, &mapping, sizeof mapping);
        VECTOR_PUSH(&encoder->arena, &encoder->mappings, *slot);
    }
    struct mapping *mapping = *slot;
    mapping->has_lines |= routine->definition.file || (routine->place_count && routine->places->file);
    return mapping->id;
}

static void add_mapping(struct encoder *encoder, const struct mapping *mapping)
{
    struct text message = {0};
    add_number(&message, MAPPING_ID, mapping->id);
    add_number(&message, MAPPING_START, mapping->code.start);
    add_number(&message, MAPPING_END, mapping->code.end);
    add_number(&message, MAPPING_OFFSET, mapping->code.offset);
    add_number(&message, MAPPING_FILE, add_string(encoder, mapping->code.path));
    add_number(&message, MAPPING_BUILD_ID, add_string(encoder, mapping->code.build_id));
    add_number(&message, MAPPING_HAS_FUNCTIONS, true);
    for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINED; field++)
        add_number(&message, field, mapping->has_lines);
    add_nested(&encoder->profile, PROFILE_MAPPING, &message);
}

/* Readers take the first for the program. */
static void add_mappings(struct encoder *encoder)
{
    for (int is_program = 1; is_program >= 0; is_program--)
        VECTOR_EACH(mapping, &encoder->mappings)
            if ((*mapping)->code.is_program == is_program)
                add_mapping(encoder, *mapping);
}

static uint64_t function_of(struct encoder *encoder, struct source_place place, int first_line)
{
    const uint64_t key[] = {add_string(encoder, place.function), add_string(encoder, place.file), first_line};
    void **slot = table_slot(&encoder->functions, &encoder->arena, key, sizeof key);
    if (!*slot) {
        *slot = (void *)(uintptr_t)encoder->functions.count;
        struct text function = {0};
        add_number(&function, FUNCTION_ID, encoder->functions.count);
        add_number(&function, FUNCTION_NAME, key[0]);
        add_number(&function, FUNCTION_FILE, key[1]);
        add_number(&function, FUNCTION_FIRST_LINE, first_line);
        add_nested(&encoder->profile, PROFILE_FUNCTION, &function);
    }
    return (uintptr_t)*slot;
}

static void add_line(struct encoder *encoder, struct source_place place, int first_line, struct text *location)
{
    struct text line = {0};
    add_number(&line, LINE_FUNCTION, function_of(encoder, place, first_line));
    add_number(&line, LINE_NUMBER, place.line);
    add_nested(location, LOCATION_LINE, &line);
}

/* A routine that stands for a whole function has the line of its definition. */
static void add_location(struct encoder *encoder, const struct routine *routine)
{
    struct text location = {0};
    add_number(&location, LOCATION_ID, routine->index + 1);
    add_number(&location, LOCATION_MAPPING, mapping_of(encoder, routine));
    add_number(&location, LOCATION_ADDRESS, routine->site.address);
    for (size_t index = 0; index + 1 < routine->place_count; index++) {
        struct source_place inlined = routine->places[index];
        inlined.function = inlined.function ?: "?";
        add_line(encoder, inlined, 0, &location);
    }
    struct source_place own = routine->place_count ? routine->places[routine->place_count - 1] : routine->definition;
    own.function = routine->name;
    add_line(encoder, own, routine->definition.line, &location);
    add_nested(&encoder->profile, PROFILE_LOCATION, &location);
}

static void add_sample(struct encoder *encoder, const struct profile *profile, const struct path *path)
{
    struct text locations = {0};
    struct text sample = {0};
    for (const struct path *frame = path; frame->routine; frame = frame->parent)
        add_varint(&locations, frame->routine->index + 1);
    add_nested(&sample, SAMPLE_LOCATIONS, &locations);
    if (profile->has_calls)
        add_number(&sample, SAMPLE_VALUE, path->calls);
    add_number(&sample, SAMPLE_VALUE, path->self);
    if (profile->period)
        add_number(&sample, SAMPLE_VALUE, path->self * profile->period);
    if (encoder->pid_key) {
        struct text label = {0};
        add_number(&label, LABEL_KEY, encoder->pid_key);
        add_number(&label, LABEL_NUMBER, path_process(path));
        add_nested(&sample, SAMPLE_LABEL, &label);
    }
    add_nested(&encoder->profile, PROFILE_SAMPLE, &sample);
}

static void add_gzipped(struct text *out, const struct text *plain)
{
    enum { WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (Bytef *)plain->bytes};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    for (int status = Z_OK; status == Z_OK;) {
        Bytef chunk[16 * 1024];
        size_t left = plain->length - stream.total_in;
        stream.avail_in = smaller(left, UINT_MAX);
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
        text_append(out, chunk, sizeof chunk - stream.avail_out);
    }
    deflateEnd(&stream);
}

static void add_heading(struct encoder *encoder, const struct picture *picture)
{
    const struct profile *profile = picture->profile;
    if (profile->has_calls)
        add_value_type(encoder, PROFILE_SAMPLE_TYPE, "calls", "count");
    bool is_count = profile->unit && !string_equals(profile->unit, "bytes");
    add_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->unit ?: "time", is_count ? "count" : profile_unit(profile));
    if (profile->period) {
        add_value_type(encoder, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
        add_value_type(encoder, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
        add_number(&encoder->profile, PROFILE_PERIOD, profile->period);
    }
    add_number(&encoder->profile, PROFILE_TIME, profile->start);
    add_number(&encoder->profile, PROFILE_DURATION, profile->duration);
    add_number(&encoder->profile, PROFILE_COMMENT, add_string(encoder, picture->title));
    if (picture->losses) {
        const char *note =
            arena_format(&encoder->arena, PPROF_LOSSES_BEFORE "%" PRIu64 PPROF_LOSSES_AFTER, picture->losses);
        add_number(&encoder->profile, PROFILE_COMMENT, add_string(encoder, note));
    }
}

void render_pprof(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    struct encoder encoder = {0};
    add_string(&encoder, "");
    if (profile->has_processes)
        encoder.pid_key = add_string(&encoder, "pid");
    add_heading(&encoder, picture);
    for (size_t index = 0; index < profile->routines.count; index++)
        if (profile->costs[index].total || profile->costs[index].calls)
            add_location(&encoder, profile->routines.items[index]);
    add_mappings(&encoder);
    for (const struct path *path = path_next(&profile->root); path; path = path_next(path))
        if (path->self || path->calls)
            add_sample(&encoder, profile, path);
    add_gzipped(out, &encoder.profile);
    text_free(&encoder.profile);
    arena_free(&encoder.arena);
}
