/* A location is a user address together with what was mapped there at its moment. It goes by one word, for which
 * address_is_location() holds, and the same place in the same code always has the same word.
 *
 * Reading debug files can take long, so a location in a file is named only when it is shown, or its file is closed. */
#pragma once

#include "target/symbols/code_files.h"
#include "target/symbols/module_names.h"

struct locations;
struct perf_maps;

/* One address of a stack, or one by itself. */
struct user_address {
    uint64_t address;
    bool is_return; /* it follows a call, which is what is to be named */
    bool is_shown;  /* as a number, whether or not it has a name */
};

struct locations *locations_create(struct perf_maps *perf_maps, struct warner warner);
void locations_destroy(struct locations *locations);

/* `own_address` is the file's, and means nothing if it has no image. Sets `*interrupts` if the next frame
 * was interrupted, and so is at no return address. */
uint64_t locations_in_file(struct locations *locations, struct user_address address, struct code_file *file,
                           uint64_t own_address, bool *interrupts);
uint64_t locations_in_generated_code(struct locations *locations, struct user_address address, pid_t process,
                                     uint64_t time);
/* A language's own frame, which has no address. */
uint64_t locations_in_source(struct locations *locations, const char *module, struct source_place place, int first_line,
                             bool is_in_script);
uint64_t locations_nowhere(struct locations *locations, uint64_t address);

/* The strings are valid until the next call of any function. */
struct symbolic_address locations_name(struct locations *locations, uint64_t word, enum name_detail detail);
/* Where its function is defined, if its file is still open. */
struct source_place locations_definition(struct locations *locations, uint64_t word);
/* Where it is in its file, if that is still open. For a return address, that is inside the call. */
struct code_site locations_site(struct locations *locations, uint64_t word);
/* The module, which has no bias and from now on lasts as long as the files do; or NULL. `*address` is the module's own,
 * or without one the process's. */
const struct module *locations_pin(struct locations *locations, uint64_t word, uint64_t *address);

/* Names the locations whose file `is_closing`. */
void locations_leave_files(struct locations *locations, enum name_detail detail);

/* When there are too many, the caller marks those that it still has, and the sweep frees the rest. */
bool locations_are_too_many(const struct locations *locations);
void locations_mark(struct locations *locations, uint64_t word);
void locations_sweep(struct locations *locations);
