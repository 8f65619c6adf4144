/* A census in JSON, both ways. docs/managed-heaps.md describes it. */
#pragma once

#include "output/json/json.h"
#include "tools/heap/census.h"
#include "tools/heap/stored_json.h"

/* As members of the object that is open. */
void census_json_write(struct json *json, const struct census *census);
void census_json_write_strings(struct json *json, const char *key, const struct strings *strings);
/* Not one of growth. */
struct census *census_json_read(struct stored_reader *reader, struct json_object *object);
