#include "tools/heap/census_json.h"

enum { MOST_HOLDERS = 64, MOST_SENTENCES = 64 };

void census_json_write_strings(struct json *json, const char *key, const struct strings *strings)
{
    json_open_array(json, key);
    VECTOR_EACH(string, strings)
        json_string(json, NULL, *string);
    json_close_array(json);
}

static void write_holder(struct json *json, const struct census_holder *holder)
{
    json_string(json, "root", holder->root);
    json_string(json, "chain", holder->chain);
    json_integer(json, "count", holder->amount.count);
    json_integer(json, "bytes", holder->amount.bytes);
    if (holder->is_at_least)
        json_boolean(json, "at_least", true);
}

static void write_amounts(struct json *json, struct census_amount reachable, struct census_amount garbage)
{
    json_integer(json, "count", reachable.count);
    json_integer(json, "bytes", reachable.bytes);
    json_integer(json, "garbage_count", garbage.count);
    json_integer(json, "garbage_bytes", garbage.bytes);
}

static void write_type(struct json *json, const struct census_type *type)
{
    json_open_object(json, NULL);
    json_string(json, "name", type->name);
    write_amounts(json, type->reachable, type->garbage);
    json_integer(json, "retained", type->retained);
    json_open_array(json, "holders");
    VECTOR_EACH(holder, &type->holders) {
        json_open_object(json, NULL);
        write_holder(json, holder);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void census_json_write(struct json *json, const struct census *census)
{
    json_integer(json, "pid", census->process);
    json_string(json, "runtime", census->runtime);
    if (census->is_growth)
        json_integer(json, "since_ms", census->since);
    json_integer(json, "time_ms", census->time);
    json_string(json, "problem", census->problem);
    if (census->problem)
        return;
    json_boolean(json, "partial", census->gaps.count);
    census_json_write_strings(json, "gaps", &census->gaps);
    census_json_write_strings(json, "notes", &census->notes);
    write_amounts(json, census->reachable, census->garbage);
    json_open_array(json, "roots");
    VECTOR_EACH(root, &census->roots) {
        json_open_object(json, NULL);
        json_integer(json, "held", root->bytes);
        json_string(json, "type", root->type);
        write_holder(json, &root->holder);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "types");
    VECTOR_EACH(type, &census->types)
        write_type(json, type);
    json_close_array(json);
}

static struct census_amount read_amount(struct stored_reader *reader, struct json_object *object, bool is_garbage)
{
    return (struct census_amount){stored_amount(reader, object, is_garbage ? "garbage_count" : "count"),
                                  stored_amount(reader, object, is_garbage ? "garbage_bytes" : "bytes")};
}

/* Parts that add up to more than their whole could overflow a later sum. */
static void take_from(struct stored_reader *reader, struct census_amount *left, struct census_amount part,
                      const char *key)
{
    if (part.count > left->count || part.bytes > left->bytes)
        stored_fail(reader, key);
    else
        *left = (struct census_amount){left->count - part.count, left->bytes - part.bytes};
}

static struct census_type read_type(struct stored_reader *reader, struct json_object *object)
{
    struct census_type type = {stored_string(reader, object, "name") ?: "", read_amount(reader, object, false),
                               read_amount(reader, object, true), stored_amount(reader, object, "retained")};
    struct census_amount left = type.reachable;
    struct json_object *holders = stored_member(reader, object, "holders", json_type_array);
    for (size_t index = 0; holders && index < smaller(json_object_array_length(holders), MOST_HOLDERS); index++) {
        struct json_object *each = json_object_array_get_idx(holders, index);
        struct census_holder holder = {stored_string(reader, each, "root") ?: "",
                                       stored_string(reader, each, "chain") ?: "", read_amount(reader, each, false)};
        take_from(reader, &left, holder.amount, "holders");
        VECTOR_PUSH(reader->arena, &type.holders, holder);
    }
    return type;
}

struct census *census_json_read(struct stored_reader *reader, struct json_object *object)
{
    struct census *census = ARENA_NEW(reader->arena, struct census);
    *census = (struct census){
        (pid_t)smaller(stored_amount(reader, object, "pid"), INT32_MAX), stored_string(reader, object, "runtime") ?: "",
        .time = stored_amount(reader, object, "time_ms"), .problem = stored_string(reader, object, "problem")};
    if (census->problem)
        return census;
    census->gaps = stored_strings(reader, object, "gaps");
    census->notes = stored_strings(reader, object, "notes");
    if (census->gaps.count > MOST_SENTENCES)
        stored_fail(reader, "gaps");
    census->reachable = read_amount(reader, object, false);
    census->garbage = read_amount(reader, object, true);
    struct census_amount left = census->reachable;
    struct json_object *types = stored_member(reader, object, "types", json_type_array);
    for (size_t index = 0; types && index < json_object_array_length(types); index++) {
        struct census_type type = read_type(reader, json_object_array_get_idx(types, index));
        take_from(reader, &left, type.reachable, "types");
        VECTOR_PUSH(reader->arena, &census->types, type);
    }
    return census;
}
