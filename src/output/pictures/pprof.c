/* pprof's format: one protocol buffer, gzipped. A routine is both a function and a location, and its id is 1 more than
 * its index. Each module is a mapping. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>
#include <zlib.h>

/* The numbers of the fields of each message. */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, COMMENT = 13 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_NUMBER = 3 };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME };

struct encoder {
    struct text profile;
    uint64_t string_count;
    uint64_t pid_key;      /* the string that names the label of a sample's process; 0 if there is only one */
    struct table mappings; /* ids, by module */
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
    add_varint(out, field << 3);
    add_varint(out, number);
}

/* Frees `inner`. */
static void add_nested(struct text *out, unsigned field, struct text *inner)
{
    add_varint(out, field << 3 | 2);
    add_varint(out, inner->length);
    text_append(out, text_string(inner), inner->length);
    text_free(inner);
}

/* Returns its index in the table of strings. */
static uint64_t add_string(struct encoder *encoder, const char *untrusted)
{
    struct text string = {0};
    label_add_name(&string, untrusted, "");
    add_nested(&encoder->profile, STRING, &string);
    return encoder->string_count++;
}

static void add_sample_type(struct encoder *encoder, const char *name, const char *unit)
{
    struct text type = {0};
    add_number(&type, TYPE_NAME, add_string(encoder, name));
    add_number(&type, TYPE_UNIT, add_string(encoder, unit));
    add_nested(&encoder->profile, SAMPLE_TYPE, &type);
}

static uint64_t mapping_of(struct encoder *encoder, const char *module)
{
    uintptr_t id = (uintptr_t)table_get(&encoder->mappings, module);
    if (id || !module[0])
        return id;
    id = encoder->mappings.count + 1;
    table_put(&encoder->mappings, &encoder->arena, module, (void *)id);
    struct text mapping = {0};
    add_number(&mapping, MAPPING_ID, id);
    add_number(&mapping, MAPPING_FILE, add_string(encoder, module));
    add_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
    add_nested(&encoder->profile, MAPPING, &mapping);
    return id;
}

static void add_routine(struct encoder *encoder, const struct routine *routine)
{
    struct text function = {0};
    add_number(&function, FUNCTION_ID, routine->index + 1);
    add_number(&function, FUNCTION_NAME, add_string(encoder, routine->name));
    add_nested(&encoder->profile, FUNCTION, &function);

    struct text line = {0};
    struct text location = {0};
    add_number(&line, LINE_FUNCTION, routine->index + 1);
    add_number(&location, LOCATION_ID, routine->index + 1);
    add_number(&location, LOCATION_MAPPING, mapping_of(encoder, routine->module));
    add_nested(&location, LOCATION_LINE, &line);
    add_nested(&encoder->profile, LOCATION, &location);
}

static void add_sample(struct encoder *encoder, const struct path *path, bool has_calls)
{
    struct text locations = {0};
    struct text sample = {0};
    for (const struct path *frame = path; frame->routine; frame = frame->parent)
        add_varint(&locations, frame->routine->index + 1);
    add_nested(&sample, SAMPLE_LOCATIONS, &locations);
    if (has_calls)
        add_number(&sample, SAMPLE_VALUE, path->calls);
    add_number(&sample, SAMPLE_VALUE, path->self);
    if (encoder->pid_key) {
        struct text label = {0};
        add_number(&label, LABEL_KEY, encoder->pid_key);
        add_number(&label, LABEL_NUMBER, path_process(path));
        add_nested(&sample, SAMPLE_LABEL, &label);
    }
    add_nested(&encoder->profile, SAMPLE, &sample);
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

void render_pprof(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    struct encoder encoder = {0};
    add_string(&encoder, "");
    if (profile->has_processes)
        encoder.pid_key = add_string(&encoder, "pid");
    if (profile->has_calls)
        add_sample_type(&encoder, "calls", "count");
    bool is_count = profile->unit && !string_equals(profile->unit, "bytes");
    add_sample_type(&encoder, profile->unit ?: "time", is_count ? "count" : profile_unit(profile));
    add_number(&encoder.profile, COMMENT, add_string(&encoder, picture->title));
    if (picture->losses) {
        const char *note = arena_format(&encoder.arena, "incomplete: %" PRIu64 " drops and errors", picture->losses);
        add_number(&encoder.profile, COMMENT, add_string(&encoder, note));
    }
    for (size_t index = 0; index < profile->routines.count; index++)
        if (profile->costs[index].total || profile->costs[index].calls)
            add_routine(&encoder, profile->routines.items[index]);
    for (const struct path *path = path_next(&profile->root); path; path = path_next(path))
        if (path->self || path->calls)
            add_sample(&encoder, path, profile->has_calls);
    add_gzipped(out, &encoder.profile);
    text_free(&encoder.profile);
    arena_free(&encoder.arena);
}
