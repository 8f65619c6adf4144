#include "tools/profile/pprof_reader.h"

#include "base/cursor.h"
#include "output/pictures/pprof_fields.h"

#include <stdlib.h>
#include <zlib.h>

struct wire_field {
    uint64_t number;
    uint64_t value;      /* unless it is nested */
    struct cursor bytes; /* of what is nested, or of a number that could also have been packed */
};

struct numbers {
    VECTOR_OF(uint64_t);
};

struct reader {
    struct saved_profile *saved;
    struct strings strings;
    struct table modules, functions, locations; /* by id: a name, a name, and a routine */
    size_t column, column_count;                /* of the values */
    bool has_samples_column, is_damaged;
    struct numbers frames, values;
    struct arena arena;
};

static bool next_field(struct reader *reader, struct cursor *message, struct wire_field *out)
{
    if (!message->left)
        return false;
    uint64_t tag = cursor_leb128(message);
    uint64_t type = tag % (1 << WIRE_TYPE_BITS);
    *out = (struct wire_field){tag >> WIRE_TYPE_BITS, .bytes = *message};
    if (type == WIRE_VARINT) {
        out->value = cursor_leb128(message);
        out->bytes.left -= message->left;
    } else {
        size_t size = type == WIRE_NESTED        ? cursor_leb128(message)
                      : type == WIRE_EIGHT_BYTES ? 8
                      : type == WIRE_FOUR_BYTES  ? 4
                                                 : SIZE_MAX;
        out->bytes = cursor_over(cursor_take(message, size), size);
    }
    reader->is_damaged |= message->failed;
    return !message->failed;
}

/* The last field of that number; a zeroed one if there is none. */
static struct wire_field field_of(struct reader *reader, struct cursor message, unsigned number)
{
    struct wire_field found = {0};
    for (struct wire_field field; next_field(reader, &message, &field);)
        found = field.number == number ? field : found;
    return found;
}

static const char *string_at(struct reader *reader, uint64_t index)
{
    reader->is_damaged |= index >= reader->strings.count;
    return index < reader->strings.count ? reader->strings.items[index] : "";
}

static const char *string_of(struct reader *reader, struct cursor message, unsigned number)
{
    return string_at(reader, field_of(reader, message, number).value);
}

static void put(struct reader *reader, struct table *table, uint64_t id, const void *value)
{
    *table_slot(table, &reader->arena, &id, sizeof id) = (void *)value;
}

static const void *get(const struct table *table, uint64_t id)
{
    return table_find(table, &id, sizeof id);
}

/* The weight is the number of samples, as in the other formats; failing that, the last value. */
static void read_sample_type(struct reader *reader, struct cursor type)
{
    const char *name = string_of(reader, type, VALUE_TYPE_NAME);
    const char *unit = string_of(reader, type, VALUE_TYPE_UNIT);
    if (!reader->has_samples_column) {
        reader->column = reader->column_count;
        reader->saved->unit = arena_string(&reader->saved->profile.arena, string_equals(unit, "count") ? name : unit);
    }
    reader->has_samples_column |= string_equals(name, "samples");
    reader->column_count++;
}

static void read_names(struct reader *reader, const struct wire_field *field)
{
    if (field->number == PROFILE_SAMPLE_TYPE) {
        read_sample_type(reader, field->bytes);
    } else if (field->number == PROFILE_MAPPING) {
        put(reader, &reader->modules, field_of(reader, field->bytes, MAPPING_ID).value,
            basename(string_of(reader, field->bytes, MAPPING_FILE)));
    } else if (field->number == PROFILE_FUNCTION) {
        put(reader, &reader->functions, field_of(reader, field->bytes, FUNCTION_ID).value,
            string_of(reader, field->bytes, FUNCTION_NAME));
    } else if (field->number == PROFILE_COMMENT) {
        for (struct cursor comments = field->bytes; comments.left;) {
            const char *comment = string_at(reader, cursor_leb128(&comments));
            if (string_starts_with(comment, PPROF_LOSSES_BEFORE) && string_ends_with(comment, PPROF_LOSSES_AFTER))
                reader->saved->losses += strtoull(comment + strlen(PPROF_LOSSES_BEFORE), NULL, 10);
        }
    }
}

static void read_location(struct reader *reader, struct cursor location)
{
    struct cursor outermost = field_of(reader, location, LOCATION_LINE).bytes;
    const char *name = get(&reader->functions, field_of(reader, outermost, LINE_FUNCTION).value);
    const char *module = get(&reader->modules, field_of(reader, location, LOCATION_MAPPING).value);
    put(reader, &reader->locations, field_of(reader, location, LOCATION_ID).value,
        saved_routine(reader->saved, module ?: "", name ?: "[unknown]"));
}

static struct error *read_sample(struct reader *reader, struct cursor sample)
{
    reader->frames.count = reader->values.count = 0;
    for (struct wire_field field; next_field(reader, &sample, &field);) {
        struct numbers *list = field.number == SAMPLE_LOCATIONS ? &reader->frames : &reader->values;
        while (field.number <= SAMPLE_VALUE && field.bytes.left && list->count < MOST_SAVED_PATHS)
            VECTOR_PUSH(&reader->arena, list, cursor_leb128(&field.bytes));
    }
    if (reader->column >= reader->values.count)
        return error_new("a sample lacks its weight");
    struct path *path = &reader->saved->profile.root;
    while (reader->frames.count) {
        const struct routine *routine = get(&reader->locations, reader->frames.items[--reader->frames.count]);
        if (!routine)
            return error_new("a sample has a frame that is not among the locations");
        TRY(saved_step(reader->saved, &path, routine));
    }
    return saved_weigh(reader->saved, path, reader->values.items[reader->column]);
}

/* Fields come in any order, so each pass reads what the next refers to. */
static struct error *read_profile(struct reader *reader, const struct cursor whole)
{
    struct wire_field field;
    for (struct cursor rest = whole; next_field(reader, &rest, &field) && reader->strings.count < MOST_SAVED_PATHS;)
        if (field.number == PROFILE_STRING)
            VECTOR_PUSH(&reader->arena, &reader->strings,
                        arena_copy(&reader->arena, field.bytes.next, field.bytes.left));
    for (struct cursor rest = whole; !reader->is_damaged && next_field(reader, &rest, &field);)
        read_names(reader, &field);
    for (struct cursor rest = whole; !reader->is_damaged && next_field(reader, &rest, &field);)
        if (field.number == PROFILE_LOCATION)
            read_location(reader, field.bytes);
    for (struct cursor rest = whole; !reader->is_damaged && next_field(reader, &rest, &field);)
        if (field.number == PROFILE_SAMPLE)
            TRY(read_sample(reader, field.bytes));
    return reader->is_damaged || !reader->column_count ? error_new("it is not a profile of pprof's, or is damaged")
                                                       : NULL;
}

static struct error *unzip(const struct text *bytes, struct text *out)
{
    enum { WITH_GZIP_HEADER = 16 };
    z_stream stream = {.next_in = (Bytef *)bytes->bytes, .avail_in = bytes->length};
    if (inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER) != Z_OK)
        memory_exhausted();
    int status = Z_OK;
    while (status == Z_OK && out->length <= LARGEST_SAVED_PROFILE) {
        Bytef chunk[16 * 1024];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = inflate(&stream, Z_NO_FLUSH);
        text_append(out, chunk, sizeof chunk - stream.avail_out);
    }
    inflateEnd(&stream);
    if (out->length > LARGEST_SAVED_PROFILE)
        return error_new("it unpacks to more than %d MB", LARGEST_SAVED_PROFILE >> 20);
    return status == Z_STREAM_END ? NULL : error_new("it is cut short, or damaged");
}

struct error *saved_profile_read_pprof(const struct text *bytes, struct saved_profile *out)
{
    SCOPED(text_free) struct text plain = {0};
    TRY(unzip(bytes, &plain));
    struct reader reader = {out};
    struct error *error = read_profile(&reader, cursor_over(text_string(&plain), plain.length));
    arena_free(&reader.arena);
    return error;
}
