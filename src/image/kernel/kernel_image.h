/* A kernel's types and symbols: the running one's, or a stopped one's. Nothing is read until it is asked for, and then
 * only once. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "image/symbolic_address.h"

#include <stdbool.h>
#include <stddef.h>

/* The module name that stands for the kernel itself. */
#define KERNEL_ITSELF "vmlinux"

struct btf;
struct kallsyms;
struct kernel_image;

struct kernel_image *kernel_image_create(void);
void kernel_image_destroy(struct kernel_image *kernel);

/* Stands in for /sys/kernel/btf. */
struct module_type_source {
    void *context;
    void (*list)(void *context, struct arena *arena, struct strings *out);
    struct error *(*read)(void *context, const char *module, struct text *out);
};

/* For a kernel that is not this machine's. The image takes over the symbols and the types. */
struct kernel_image *kernel_image_create_from(struct kallsyms *symbols, struct btf *types,
                                              struct module_type_source source);
/* The module's types will be read again. Those that were given out remain valid. */
void kernel_image_forget_module(struct kernel_image *kernel, const char *module);
/* The loaded modules that may have types. */
struct strings kernel_image_typed_modules(struct kernel_image *kernel, struct arena *arena);

/* The types of a module, which include the kernel's own; or with NULL or "vmlinux", the kernel's alone. The image
 * owns them. The first call costs some milliseconds and megabytes. */
MUST_CHECK struct error *kernel_image_types(struct kernel_image *kernel, const char *module, struct btf **out);

/* Takes the types of a module that is not loaded from the BTF of its file. */
MUST_CHECK struct error *kernel_image_add_types(struct kernel_image *kernel, const char *module, const void *bytes,
                                                size_t size);

/* All the symbols. The image owns them. */
MUST_CHECK struct error *kernel_image_symbols(struct kernel_image *kernel, const struct kallsyms **out);

/* The address of a symbol in `module`, or anywhere if that is NULL. The error's number is ENOENT when there is no
 * such symbol, and EPERM when the kernel hides addresses from this user. */
MUST_CHECK struct error *kernel_image_find_symbol(struct kernel_image *kernel, const char *module, const char *name,
                                                  uint64_t *address);

/* Names an address. The kernel itself is the module "vmlinux". The strings live as long as the image. */
struct symbolic_address kernel_image_symbolize(struct kernel_image *kernel, uint64_t address);
/* The address ranges of the symbols whose names are chosen. There are none when the kernel hides addresses. */
struct symbol_bounds kernel_image_bounds(struct kernel_image *kernel, bool (*is_chosen)(const char *name),
                                         struct arena *arena);

bool kernel_has_kprobes(void);
