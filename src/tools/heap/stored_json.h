/* Reads the members of a saved snapshot, which is not trusted. It reads on after a fault, like a cursor: check once, at
 * the end. */
#pragma once

#include "base/arena.h"

#include <json-c/json.h>

/* More than an address space holds, and little enough that sums cannot overflow. */
#define HEAP_LARGEST_AMOUNT (INT64_C(1) << 57)

struct stored_reader {
    struct arena *arena;
    const char *bad_key; /* the first that was missing or wrong */
};

static inline void stored_fail(struct stored_reader *reader, const char *key)
{
    reader->bad_key = reader->bad_key ?: key;
}

struct json_object *stored_member(struct stored_reader *reader, struct json_object *object, const char *key,
                                  enum json_type type);
/* NULL for null. */
const char *stored_string(struct stored_reader *reader, struct json_object *object, const char *key);
struct strings stored_strings(struct stored_reader *reader, struct json_object *object, const char *key);
/* From 0 to HEAP_LARGEST_AMOUNT. */
int64_t stored_amount(struct stored_reader *reader, struct json_object *object, const char *key);
