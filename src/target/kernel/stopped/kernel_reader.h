/* Reads a stopped kernel's own structures by the names in its BTF. After a failure every function gives zero, and the
 * error is kept: read a whole structure, and then ask kernel_reader_outcome() once. */
#pragma once

#include "base/table.h"
#include "target/kernel/stopped/kernel_space.h"

struct kernel_reader {
    struct kernel_space space;
    struct kernel_image *image;
    struct error *error;
    struct table members, symbols; /* those that were looked up */
    struct arena arena;
};

/* Takes the error, so that the reader works again. */
MUST_CHECK struct error *kernel_reader_outcome(struct kernel_reader *reader);
/* Keeps the error, unless there is one already. */
void kernel_reader_keep(struct kernel_reader *reader, struct error *error);

/* Of the kernel itself. The first gives 0 for one that is missing, and that is no failure. */
uint64_t kernel_optional_symbol(struct kernel_reader *reader, const char *name);
uint64_t kernel_symbol(struct kernel_reader *reader, const char *name);

/* A path is the tag of a struct, and then members: "module.arch.num_orcs". */
struct kernel_member {
    bool exists;
    uint64_t bit_offset, bits;
};

/* One that is missing is no failure here, but it is for the functions below. */
struct kernel_member kernel_member(struct kernel_reader *reader, const char *path);
uint64_t kernel_offset(struct kernel_reader *reader, const char *path);
uint64_t kernel_size(struct kernel_reader *reader, const char *path);

/* Integers are not extended by their sign. `object` is the address of the path's struct. */
uint64_t kernel_integer(struct kernel_reader *reader, uint64_t address, size_t size);
uint64_t kernel_field(struct kernel_reader *reader, uint64_t object, const char *path);
/* The same, from a copy of the whole struct. */
uint64_t kernel_field_in(struct kernel_reader *reader, const void *copy, const char *path);
/* A member that is an array of characters, made safe to show. */
const char *kernel_name_field(struct kernel_reader *reader, uint64_t object, const char *path, struct arena *arena);

struct kernel_addresses {
    VECTOR_OF(uint64_t);
};

/* Appends the objects on a list_head, each of which has its link at `offset`. Only the forward links are followed,
 * since a CPU may have been stopped in the middle of a change. */
void kernel_list(struct kernel_reader *reader, uint64_t head, uint64_t offset, struct arena *arena,
                 struct kernel_addresses *out);
