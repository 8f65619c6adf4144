/* The kernel's symbols, from a list in the form of /proc/kallsyms. */
#pragma once

#include "base/error.h"
#include "image/symbol.h"

#include <stdbool.h>

struct kallsyms;

/* The error's number is EPERM when the list hides its addresses. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct kallsyms **out);
void kallsyms_destroy(struct kallsyms *symbols);

/* `module` may be NULL for any. A global symbol is preferred to a static one. */
bool kallsyms_find(const struct kallsyms *symbols, const char *module, const char *name, uint64_t *address);
/* The first call sorts the list. */
struct symbolic_address kallsyms_symbolize(struct kallsyms *symbols, uint64_t address);
