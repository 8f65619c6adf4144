/* Finds the values that a clause names, at one site of the pid provider. */
#pragma once

#include "base/error.h"
#include "providers/probe.h"
#include "providers/process/values/steps.h"

struct site_value {
    struct debug_file *debug; /* of `type`; NULL if there is no such value */
    Dwarf_Die type;
    const char *problem; /* why there is none; NULL for an argument past the last */
    const char *loss;    /* why none of it can be read here; or NULL */
    struct steps steps;
    int slot; /* the one of arg0, arg1... that has it whole, which is the quicker way; or -1 */
};

/* `label` is args[N], locals.NAME, or ``NAME for a global of the site's own file. */
struct site_value site_value_find(const struct instruction_site *site, const char *label, const struct warner *warner,
                                  struct arena *arena);

/* One of arg0, arg1... at a site whose convention is RT_CONVENTION_LOCATED. */
struct located_argument {
    struct steps steps; /* none if the function has no such argument */
    uint64_t start, size;
    bool is_signed;
};

struct located_argument site_value_argument(const struct instruction_site *site, unsigned index, struct arena *arena);

/* The definition of a global variable of the module that code at `address` means; that may be 0. Otherwise gives false,
 * and says why if there are several. */
bool site_value_global(const struct module *module, uint64_t address, const char *name, const struct warner *warner,
                       Dwarf_Die *out, const char **problem);
