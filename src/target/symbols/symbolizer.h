/* Names for user addresses. One that a probe has recorded as such has become a location, and is named as of its own
 * moment. A bare number can be named only in the run's own processes, as they are now or were last. */
#pragma once

#include "base/error.h"
#include "image/elf/elf_image.h"
#include "image/symbolic_address.h"
#include "target/space.h"

#include <sys/types.h>

struct symbolizer {
    struct processes *processes;
    struct code_files *files;
    struct perf_maps *perf_maps;
    struct locations *locations;
    struct warner warner;
    struct elf_pool pool;         /* for files of no member that are given to `files` */
    uint64_t refreshed;           /* when a process was last looked at */
    struct modules first_modules; /* of the first process, when tracing began */
    bool has_told_of_late_module;
    struct arena arena;
    struct arena answer; /* holds what the last result points at */
};

/* `processes` must outlive the symbolizer. Creation reads nothing. */
struct symbolizer *symbolizer_create(struct processes *processes, struct warner warner);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Tracing begins. A module that comes later may be in the place of one that came and went unseen. */
void symbolizer_begin(struct symbolizer *symbolizer);

/* Names are demangled. The strings are valid until the next call. */
struct symbolic_address symbolizer_find(struct symbolizer *symbolizer, pid_t process, uint64_t address);

/* The same, with the places in the source where DWARF has them. */
struct symbolic_address symbolizer_find_source(struct symbolizer *symbolizer, pid_t process, uint64_t address);
