/* Where each variable, constant and aggregation of a program lies. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "lang/tree.h"

/* Dynamic variables whose keys and values are of like size share a table. */
struct variable_table {
    uint32_t key_size, value_size;
    uint32_t declared_size; /* the smallest of its variables, with its keys, before rounding up */
    bool has_thread_arrays;
    bool holds_objects; /* the strings and structs of global arrays, and nothing else */
    bool has_parts;     /* a clause stores into a part of one of those */
};

struct variable_storage {
    uint32_t offset; /* in linear memory, or for a this-> variable in the scratch area */
    uint32_t size;
    uint32_t table;
};

enum { SLOT_SIZE = 4 * sizeof(uint64_t) };

/* With a count of 0, the aggregation is in the hash table. */
struct slot_range {
    uint32_t offset, count;
};

struct storage {
    struct variable_storage *variables;
    struct {
        VECTOR_OF(struct variable_table);
    } tables;
    /* Two thread-local words that no script names. They are in table 0. */
    uint32_t has_arrays_variable, virtual_time_variable;
    bool has_thread_variables;

    struct slot_range *slots;
    uint32_t slots_size; /* of one generation */
    uint32_t locals_end; /* in the scratch area */
    uint32_t globals_end;
    uint32_t lock_calls; /* the table of rt_lock_call, or 0 */
    uint32_t managed;    /* the rt_managed of a program that records a language's frames */
    uint32_t stacks;     /* the rt_stacks of a program that takes any */

    struct text data; /* linear memory as it starts, up to the lanes */
    struct table shared;
};

MUST_CHECK struct error *storage_plan(struct storage *storage, const struct program *program, struct arena *arena);
void storage_free(struct storage *storage);

/* These append to the data, and return the offset. The second two give equal contents the same one. */
uint32_t storage_add(struct storage *storage, const void *bytes, size_t size);
uint32_t storage_share(struct storage *storage, struct arena *arena, const void *bytes, size_t size);
/* Of at most `longest` characters. */
uint32_t storage_string(struct storage *storage, struct arena *arena, const char *string, size_t longest);

/* 1 for an aggregation that is no histogram. */
uint32_t histogram_bucket_count(const struct aggregation *aggregation);
