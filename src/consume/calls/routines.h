/* The functions that a flow or a profile refers to, each stored once. A zeroed `struct routines` is empty. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "image/symbolic_address.h"

#include <sys/types.h>

enum routine_kind {
    ROUTINE_USER,
    ROUTINE_KERNEL,
    ROUTINE_SYSTEM_CALL,
    ROUTINE_LABEL, /* not code, but stands in a stack as if it were: a process's name, say */
};

struct routine {
    uint32_t index;
    enum routine_kind kind;
    const char *module; /* "" for none. Neither string is trusted. */
    const char *name;
    pid_t process;          /* of a label that stands for one; otherwise 0 */
    const char *command;    /* the name of that process, without its id */
    struct strings sources; /* "FILE:LINE", for each function of this name; not trusted */
    bool is_in_script;      /* as a symbolic_address has it */
    uint64_t address;       /* as routines_intern_at() was given it */

    /* Where they are known: the first of `sources`, and the file that has the code */
    struct source_place definition;
    struct code_site site;
    /* Of a routine that stands for one address, or one line: the innermost first, and all but the last are inlined */
    const struct source_place *places;
    size_t place_count;
};

struct routines {
    VECTOR_OF(const struct routine *);
    struct table by_name, by_process;
    struct table strings; /* the names and paths that many routines share */
    struct arena arena;
};

/* Adds it if it is new. The strings are copied. */
const struct routine *routines_intern(struct routines *routines, enum routine_kind kind, const char *module,
                                      const char *name);
/* The same, but there is one for each `address` that is not 0. */
const struct routine *routines_intern_at(struct routines *routines, enum routine_kind kind, const char *module,
                                         const char *name, uint64_t address);
/* The one that routines_intern() has made of the same kind and names; or NULL. */
const struct routine *routines_find(const struct routines *routines, const struct routine *like);
/* The label "nginx (pid 4711)". */
const struct routine *routines_intern_process(struct routines *routines, pid_t process, const char *command);
/* Adds one of another list, with what is known of it. */
const struct routine *routines_copy(struct routines *routines, const struct routine *other);
/* Notes where a routine is defined, unless `file` is NULL. A `line` of 0 is not known. */
void routines_add_source(struct routines *routines, const struct routine *routine, const char *file, int line);
/* These copy what they are given. */
void routines_set_site(struct routines *routines, const struct routine *routine, struct code_site site);
void routines_set_places(struct routines *routines, const struct routine *routine, const struct source_place *places,
                         size_t count);
void routines_free(struct routines *routines);

const char *routine_kind_name(enum routine_kind kind);
void routines_mark_script(const struct routine *routine);
