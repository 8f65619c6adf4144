/* A .dwp file: the .dwo files of a program in one, with an index. */
#pragma once

#include "image/dwarf/sections.h"

struct package;

/* Reads only the indexes. The result lives in `arena`, and `image` must outlive it. */
MUST_CHECK struct error *package_open(const struct elf_image *image, struct arena *arena, struct package **out);

bool package_has_unit(const struct package *package, uint64_t id);

/* Makes the .dwo file of one unit again, with the type units that it needs. */
MUST_CHECK struct error *package_extract(struct package *package, uint64_t id, struct arena *arena,
                                         struct dwarf_sections *out);
