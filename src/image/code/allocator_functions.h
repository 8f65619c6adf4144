/* The functions by which a program reaches the allocators in a file, known by their names. */
#pragma once

#include "image/elf/elf_symbols.h"

/* The standard function that one acts as. Those before ALLOCATOR_FREE have a result. */
enum allocator_role {
    ALLOCATOR_MALLOC,
    ALLOCATOR_CALLOC,
    ALLOCATOR_POSIX_MEMALIGN,
    ALLOCATOR_REALLOC,
    ALLOCATOR_REALLOCARRAY,
    ALLOCATOR_XALLOCX, /* of jemalloc: resizes in place, and gives the room that the block then has */
    ALLOCATOR_STRDUP,  /* only where it is not made of the others */
    ALLOCATOR_STRNDUP,
    ALLOCATOR_FREE,
    ALLOCATOR_DESTROY, /* frees a whole heap, without naming its blocks */
    ALLOCATOR_UNWIND,  /* leaves calls without a result, as a throw does */
};

struct allocator_function {
    const char *name;
    uint64_t address; /* of its code, which for a mere jump may be where that leads */
    bool is_indirect; /* an IFUNC, so `address` is its resolver's */
    enum allocator_role role;
    const char *arguments; /* a digit for each argument of the standard function: which of this one's it is */
};

struct allocator_functions {
    VECTOR_OF(struct allocator_function); /* one for each address */
    bool allocates;                       /* some have a result */
};

/* Add the symbols of any debug file first. The result lives as long as the image. */
const struct allocator_functions *allocator_functions_of(struct elf_image *image);
/* The one whose code starts there, or NULL. */
const struct allocator_function *allocator_function_at(struct elf_image *image, uint64_t address);
/* Whether a function of this name would be among them. */
bool allocator_function_is_named(const char *name);
