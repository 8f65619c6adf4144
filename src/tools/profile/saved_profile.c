#include "tools/profile/saved_profile.h"

#include "base/path.h"
#include "tools/profile/pprof_reader.h"

#include <ctype.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

/* Changes the line. */
static struct error *read_folded_line(char *line, struct saved_profile *out)
{
    size_t length = strlen(line);
    while (length && isspace((unsigned char)line[length - 1]))
        line[--length] = '\0';
    if (!length)
        return NULL;
    char *space = strrchr(line, ' ');
    if (!space || space[1 + strspn(space + 1, "0123456789")])
        return error_new("it is not a stack and a weight");
    *space = '\0';
    struct path *path = &out->profile.root;
    for (char *frame; (frame = strsep(&line, ";"));) {
        char *name = strchr(frame, '`');
        if (name)
            *name++ = '\0';
        TRY(saved_step(out, &path, saved_routine(out, name ? frame : "", name ?: frame)));
    }
    return saved_weigh(out, path, strtoull(space + 1, NULL, 10));
}

static struct error *read_folded(char *text, struct saved_profile *out)
{
    size_t number = 0;
    for (char *line; (line = strsep(&text, "\n"));)
        TRY(error_advise(error_prefix(read_folded_line(line, out), "line %zu", ++number),
                         "a profile to compare is .pprof, .json or .folded"));
    return NULL;
}

/* NULL unless it has that type. */
static struct json_object *member(const struct json_object *object, const char *name, enum json_type type)
{
    struct json_object *value = json_object_object_get(object, name);
    return json_object_is_type(value, type) ? value : NULL;
}

static struct error *read_json_stack(const struct json_object *stack, const struct routine **routines, size_t count,
                                     struct saved_profile *out)
{
    const struct json_object *frames = member(stack, "frames", json_type_array);
    const struct json_object *self = member(stack, "self", json_type_int);
    if (!frames || !self)
        return error_new("a stack lacks its frames or its weight");
    struct path *path = &out->profile.root;
    for (size_t depth = 0; depth < json_object_array_length(frames); depth++) {
        const struct json_object *frame = json_object_array_get_idx(frames, depth);
        if (!json_object_is_type(frame, json_type_int) || (uint64_t)json_object_get_int64(frame) >= count)
            return error_new("a stack has a frame that is not among the functions");
        TRY(saved_step(out, &path, routines[json_object_get_int64(frame)]));
    }
    return saved_weigh(out, path, json_object_get_int64(self));
}

static struct error *read_json_profile(const struct json_object *whole, struct saved_profile *out)
{
    enum { NEWEST_VERSION = 2 };
    const struct json_object *functions = member(whole, "functions", json_type_array);
    const struct json_object *stacks = member(whole, "stacks", json_type_array);
    struct json_object *unit = member(whole, "unit", json_type_string);
    if (json_object_get_int64(member(whole, "version", json_type_int)) > NEWEST_VERSION)
        return error_new("it is from a later version of Fathom");
    if (!functions || !stacks || !unit)
        return error_new("it is not the JSON of fathom profile");
    out->unit = arena_string(&out->profile.arena, json_object_get_string(unit));
    out->losses = json_object_get_uint64(member(whole, "losses", json_type_int));
    size_t count = json_object_array_length(functions);
    const struct routine **routines = ARENA_ARRAY(&out->profile.arena, const struct routine *, count);
    for (size_t index = 0; index < count; index++) {
        struct json_object *name = member(json_object_array_get_idx(functions, index), "name", json_type_string);
        struct json_object *module = member(json_object_array_get_idx(functions, index), "module", json_type_string);
        if (!name || !module)
            return error_new("a function lacks its name or its module");
        routines[index] = saved_routine(out, json_object_get_string(module), json_object_get_string(name));
    }
    for (size_t index = 0; index < json_object_array_length(stacks); index++)
        TRY(read_json_stack(json_object_array_get_idx(stacks, index), routines, count, out));
    return NULL;
}

static struct error *read_json(const char *text, struct saved_profile *out)
{
    enum json_tokener_error problem = json_tokener_success;
    struct json_object *whole = json_tokener_parse_verbose(text, &problem);
    struct error *error =
        whole ? read_json_profile(whole, out) : error_new("its JSON is damaged: %s", json_tokener_error_desc(problem));
    json_object_put(whole);
    return error;
}

static struct error *read_contents(struct text *contents, struct saved_profile *out)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (!contents->length)
        return NULL;
    if (string_starts_with(contents->bytes, "\x1f\x8b"))
        return saved_profile_read_pprof(contents, out);
    if (strlen(contents->bytes) != contents->length)
        return error_new("it is neither text in UTF-8 nor a gzipped profile of pprof's");
    char *text = contents->bytes + (string_starts_with(contents->bytes, byte_order_mark) ? strlen(byte_order_mark) : 0);
    const char *first = text + strspn(text, " \t\r\n");
    bool is_json = first[0] == '{' && first[1 + strspn(first + 1, " \t\r\n")] == '"';
    return is_json ? read_json(text, out) : read_folded(text, out);
}

struct error *saved_profile_read(const char *path, struct saved_profile *out)
{
    SCOPED(text_free) struct text contents = {0};
    TRY(path_read(path, PATH_ANYONES, LARGEST_SAVED_PROFILE, &contents));
    TRY(error_prefix(read_contents(&contents, out), "cannot read %s", path));
    return out->total ? NULL : error_new("%s has no samples, so there is nothing to compare", path);
}

void saved_profile_free(struct saved_profile *saved)
{
    profile_free(&saved->profile);
}

struct error *saved_profiles_pair(struct saved_profile *before, struct saved_profile *after)
{
    if (before->unit && after->unit && !string_equals(before->unit, after->unit))
        return error_new("cannot compare a profile in %s with one in %s", before->unit, after->unit);
    const char *unit = before->unit ?: after->unit ?: "units";
    before->profile.unit = after->profile.unit = string_equals(unit, "nanoseconds") ? NULL : unit;
    VECTOR_EACH(routine, &before->profile.routines)
        routines_copy(&after->profile.routines, *routine);
    profile_finish(&before->profile);
    profile_finish(&after->profile);
    return NULL;
}
