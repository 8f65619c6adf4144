/* Python's objects in a snapshot. Any address may be wrong, and then gives 0, NULL or nothing. */
#pragma once

#include "base/cursor.h"
#include "managed/python/layout.h"
#include "target/page_cache.h"

struct python_memory {
    struct snapshot *snapshot;
    const struct python_layout *layout;
    uint64_t budget; /* bytes that may still be read or scanned, so that a corrupt process costs a bounded time */
    struct table type_names;  /* by the type's address */
    struct page_cache *cache; /* for a caller that reads many objects; or NULL */
};

/* Takes from the budget, or gives false. */
bool python_spend(struct python_memory *memory, uint64_t bytes);
uint64_t python_word(struct python_memory *memory, uint64_t address);
uint32_t python_int(struct python_memory *memory, uint64_t address);
/* A variable or a value of a frame, without its tag. */
uint64_t python_reference(struct python_memory *memory, uint64_t address);

/* By the name that the type has in C, such as "_thread.lock". */
bool python_is_a(struct python_memory *memory, uint64_t object, const char *type);
/* These two give UTF-8. */
const char *python_decode(struct arena *arena, struct cursor characters, uint64_t width);
const char *python_string(struct python_memory *memory, uint64_t object);
struct cursor python_bytes(struct python_memory *memory, uint64_t object);

/* Whether a file is of the standard library. Packages count as the program's. */
bool python_file_is_library(const char *file);

/* The nth key is at `keys` + n * `key_step`, and so are the values. The count is not checked. */
struct python_entries {
    uint64_t count, keys, key_step, values, value_step;
};

/* With `values`, the keys are shared by the instances of a class. */
struct python_entries python_entries_of(struct python_memory *memory, uint64_t keys, uint64_t values);
struct python_entries python_entries_of_dictionary(struct python_memory *memory, uint64_t dictionary);
uint64_t python_value_named(struct python_memory *memory, struct python_entries entries, const char *name);

/* An instance has only an array of values, until its dictionary is asked for. */
struct python_attributes {
    uint64_t values, dictionary;
};

/* The last two are its type's. */
struct python_attributes python_attributes_of(struct python_memory *memory, uint64_t object, uint64_t flags,
                                              uint64_t basic_size);
/* An attribute in an instance's own dictionary. */
uint64_t python_attribute(struct python_memory *memory, uint64_t object, const char *name);
uint64_t python_item(struct python_memory *memory, uint64_t dictionary, const char *key);
/* The first key of a dictionary whose value is that very object. */
const char *python_key_of(struct python_memory *memory, uint64_t dictionary, uint64_t value);
