/* The types of the arguments that the kernel passes to probes, from BTF, as D spells them. */
#pragma once

#include "base/arena.h"

struct btf;

struct kernel_module {
    const char *name;
    const struct btf *btf;
    uint32_t first_type; /* those before it are the kernel's */
    struct arena *arena;
};

struct kernel_module kernel_module_of(struct arena *arena, const char *name, const struct btf *btf);

/* Every argument arrives as one word, even a small struct. */
const char *kernel_argument_type(const struct kernel_module *module, uint32_t id);
