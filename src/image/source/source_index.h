/* Where a file has the code of each function of its source. All results live as long as the image. */
#pragma once

#include "base/table.h"
#include "image/source/source_function.h"

/* A function with code of its own, in which others may be inlined. */
struct source_host {
    uint64_t address;
    struct source_name *name;
    const struct dwarf_function *in_dwarf; /* one of these two is NULL */
    const struct go_function *in_go;
    struct source_function *function; /* NULL until source_function_of() has made it */
};

struct source_hosts {
    VECTOR_OF(struct source_host *);
};

/* Functions that share a name are one here. */
struct source_name {
    struct function_name name;
    struct source_hosts own;     /* its own code, and the compiler's clones of it */
    struct source_hosts callers; /* that have inlined copies of it */
};

struct source_index {
    struct source_hosts hosts; /* by address */
    struct {
        VECTOR_OF(struct source_name *);
    } names;

    struct elf_image *image;
    struct debug_file *debug;
    struct table by_name;
    struct arena *arena;
};

/* The first call reads all that the file and `debug` say of functions. */
struct source_index *source_index_of(struct elf_image *image, struct debug_file *debug);

/* The one that starts at `address`, or NULL. */
struct source_host *source_host_at(const struct source_index *index, uint64_t address);
const struct source_function *source_function_of(struct source_index *index, struct source_host *host);

bool source_scope_is_of(const struct source_scope *scope, const struct source_name *name);

/* Whether the pattern is the path, or its last parts. It is a glob. */
bool source_file_matches(const char *pattern, const char *path);
/* At least those that have code of such a file. */
struct source_hosts source_hosts_with_file(const struct source_index *index, const char *pattern, struct arena *arena);
