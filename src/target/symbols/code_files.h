/* The files in which probes have met addresses, by the keys that the probes know them by. A file is held open, so its
 * names outlast its processes and its own deletion. Only those that were used last are kept. */
#pragma once

#include "base/clock.h"
#include "image/elf/elf_image.h"
#include "target/space.h"
#include "target/symbols/observed_process.h"

#include <sys/stat.h>

struct code_file {
    uint64_t key;
    uint64_t identity;    /* the same for the same contents, under any key */
    struct module module; /* with no bias; it has no image if the very file could not be opened, or is not ELF */
    bool is_not_elf;
    bool is_runtime;    /* of a language whose frames probes can read; known once it has an unwind table */
    bool has_steps;     /* and the tracer can, in a copy of a stack */
    bool generates_all; /* as in its managed_jit */
    uint64_t base;      /* the offset in the file from which the probes' offsets count */

    bool is_pinned;    /* it is never closed */
    bool is_withdrawn; /* it is to be closed, so probes must tell of it again if they meet it */
    bool is_closing;
    uint64_t used, withdrawn; /* at which review */

    /* For code_files.c */
    struct stat status;
    uint64_t head;
    bool is_read, is_lost;
    struct target_fs target_fs;
    struct elf_pool pool;
};

/* What a probe says of a mapped file. The times are in nanoseconds. */
struct observed_file {
    struct observation process;
    const char *path; /* from the root of the process's mount namespace */
    uint64_t inode, size, modified, changed;
    uint64_t start, end;
    bool is_moved; /* offsets count from the first page of code */
    bool is_program;
};

struct code_files;

struct code_files *code_files_create(void);
void code_files_destroy(struct code_files *files);

/* These three count as a use. The last two add the file unless the key has one. */
struct code_file *code_files_find(struct code_files *files, uint64_t key);
struct code_file *code_files_add_module(struct code_files *files, uint64_t key, const struct module *module);
struct code_file *code_files_add_observed(struct code_files *files, uint64_t key,
                                          const struct observed_file *observation);
/* For a key that has no file. The bytes are copied. */
struct code_file *code_files_add_vdso(struct code_files *files, uint64_t key, const void *bytes, size_t size);
/* Each in turn, and then NULL. */
struct code_file *code_files_at(const struct code_files *files, size_t index);

/* Withdraws the files that are too many, and those that could not be opened. Returns whether any `is_closing`, which
 * those are that were withdrawn some reviews ago and have not been used since. Call it every second. */
bool code_files_review(struct code_files *files);
void code_files_close_some(struct code_files *files);

/* The image, with its own symbols and unwind rules in memory. NULL if it has none, or was written over before that. */
struct elf_image *code_file_read(struct code_file *file);
/* Whether it has been written over, so that nothing more may be read from it. */
bool code_file_has_changed(const struct code_file *file);
/* Finds the file's own address for an offset that a probe gave. */
bool code_file_address(const struct code_file *file, uint64_t offset, uint64_t *out);
