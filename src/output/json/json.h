/* Writes strict JSON, whatever bytes the strings hold. Start from `(struct json){.text = &text}`.
 * In an object every value has a `key`; in an array, and at the top, that is NULL. */
#pragma once

#include "base/text.h"

struct json {
    struct text *text;
    bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* NULL gives null. A byte that is not part of a UTF-8 character becomes U+FFFD. */
void json_string(struct json *json, const char *key, const char *value);
/* The same for a string that may hold NULs. */
void json_bytes(struct json *json, const char *key, const char *bytes, size_t length);
void json_integer(struct json *json, const char *key, int64_t value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
/* One that is already written as JSON has it. */
void json_number(struct json *json, const char *key, const char *number);
void json_boolean(struct json *json, const char *key, bool value);
/* A string such as "0x7f00", since many readers keep only 53 bits of a number. */
void json_address(struct json *json, const char *key, uint64_t value);
