/* What is to be probed in each file, for each set of processes. It is worked out once, however many have the file. */
#pragma once

#include "engine/engine.h"
#include "target/space.h"

struct probed_file {
    struct site_file site_file;
    struct module module; /* a copy, of which only the names and the image hold for every process */
    struct probed_instructions instructions;
    void *state; /* the engine's */
    struct arena arena;
};

/* A zeroed one is empty. */
struct probed_files {
    VECTOR_OF(struct probed_file *);
    struct arena arena;
};

/* Adds the files that the sets had at the start. `instructions` are all that were matched in those, and must last. */
void probed_files_start(struct probed_files *files, const struct process_set_list *sets,
                        const struct probed_instructions *instructions);
void probed_files_free(struct probed_files *files);

struct probed_file *probed_files_find(const struct probed_files *files, const struct process_set *set,
                                      const struct elf_image *image);
/* Adds one that is not there. It must have an image. With no `matcher` it has no instructions. */
struct probed_file *probed_files_add(struct probed_files *files, const struct late_matcher *matcher,
                                     struct set_file file);
/* The last of the list takes its place. */
void probed_files_remove(struct probed_files *files, struct probed_file *file);

/* Those that have been deleted and that no member of their set has any more, once there are enough to be worth the
 * search. */
struct probed_files probed_files_find_dead(const struct probed_files *files, struct arena *arena);
