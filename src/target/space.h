/* An address space: which files are mapped where, and what memory holds. It gives no control over a process, so that
 * a live process and a core file can both implement it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

struct elf_image;
struct elf_pool;
struct space;
struct target_fs;

/* An ELF file that is mapped with code in it. It is valid as long as its space, even after it is unmapped. */
struct module {
    const char *path;                  /* as the process knows it: for messages, not for opening */
    const char *name;                  /* the last part of `path` */
    const struct target_fs *target_fs; /* from which to open the files that it names */
    uint64_t start, end;
    uint64_t bias;  /* an address in the process, less the same address in the file */
    uint64_t inode; /* of its file, as a live process's list of mappings has it */
    bool is_program;
    bool is_vdso;            /* the kernel's own code, which has no file to put probes in */
    bool is_view;            /* a second mapping of a part of a module's code, as V8 makes of its builtins */
    struct elf_image *image; /* the very file that is mapped, even if deleted or replaced since; or NULL */
    const char *problem;     /* why `image` is NULL */
};

struct modules {
    VECTOR_OF(const struct module *);
};

/* Where a space gets its modules and memory: a live process or a core file. */
struct space_source {
    /* Appends the modules that are mapped now, by rising address. The same module is always the same pointer. */
    struct error *(*list)(void *context, struct arena *arena, struct modules *out);
    struct error *(*read)(void *context, uint64_t address, void *bytes, size_t length);
    void (*destroy)(void *context);
};

struct space *space_create(const struct space_source *source, void *context);
void space_destroy(struct space *space);
void *space_context(const struct space *space);

/* The root and the user with which the files that it names are opened. The source keeps this up to date. Until the
 * source first sets it, the user is nobody. */
struct target_fs *space_target_fs(struct space *space);

/* Looks again at what is mapped. On failure, and once a process has ended, the last view stays. */
MUST_CHECK struct error *space_refresh(struct space *space);
/* The modules at the last refresh, by rising address. The list is valid until the next. */
const struct modules *space_modules(const struct space *space);
/* A view only names addresses: it has no data, and is no place for probes. */
const struct modules *space_modules_and_views(const struct space *space);
/* The module that holds the address; failing that, the last one that did; or NULL. */
const struct module *space_module_at(const struct space *space, uint64_t address);

/* Whether it is a dynamic loader. One can be run as a command, and then loads the program as it does a library. */
bool module_is_loader(const struct module *module);
/* Whether it is the program of a process whose auxiliary vector has this AT_ENTRY and AT_BASE. */
bool module_is_program(const struct module *module, uint64_t entry, uint64_t loader_base);
/* Whether another module has been unmapped from where this one lies. */
bool space_module_is_successor(const struct space *space, const struct module *module);

/* Reads all of the bytes, or fails. */
MUST_CHECK struct error *space_read(struct space *space, uint64_t address, void *bytes, size_t length);
/* Reads code or constants from the modules' files, since a core leaves those out. Returns how many bytes. */
size_t modules_read_constant(const struct modules *modules, uint64_t address, uint8_t *bytes, size_t length);
/* An image of an ELF file that exists only in memory, as the vDSO does. */
MUST_CHECK struct error *space_copy_image(struct space *space, uint64_t start, uint64_t end, struct elf_pool *pool,
                                          struct elf_image **out);
