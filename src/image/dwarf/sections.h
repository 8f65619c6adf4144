/* Gives libdw sections that are in memory, as an ELF file that is made up for it. libdw never sees a target's own file,
 * since it would look for the files that are named there, and open them with our rights and without any check. */
#pragma once

#include "image/elf/debug_section.h"

#include <elfutils/libdw.h>

enum dwarf_section {
    /* A .dwo file can have these. */
    SECTION_INFO,
    SECTION_TYPES,
    SECTION_ABBREV,
    SECTION_STR,
    SECTION_STR_OFFSETS,
    SECTION_LOC,
    SECTION_LOCLISTS,
    SECTION_RNGLISTS,
    SPLIT_SECTIONS,

    SECTION_ADDR = SPLIT_SECTIONS,
    SECTION_ARANGES,
    SECTION_LINE,
    SECTION_LINE_STR,
    SECTION_RANGES,
    UNIT_SECTIONS,

    SECTION_FRAME = UNIT_SECTIONS,
    DWARF_SECTIONS
};

struct dwarf_sections {
    struct section_bytes of[DWARF_SECTIONS];
};

/* As debug_section_read() takes it. */
const char *dwarf_section_name(enum dwarf_section section, bool is_split);

/* Reads those that describe units: the file's own, or with `is_split` its .dwo sections. */
MUST_CHECK struct error *dwarf_sections_read(const struct elf_image *image, bool is_split, struct arena *arena,
                                             struct dwarf_sections *out);

/* The bytes are not copied. They and `arena` must outlive the result, which is for dwarf_sections_end(). */
MUST_CHECK struct error *dwarf_sections_begin(const struct dwarf_sections *sections, struct arena *arena, Dwarf **out);
void dwarf_sections_end(Dwarf *dwarf);

/* A .dwo file in memory. The caller closes the descriptor. */
struct split_copy {
    int descriptor;
    uint64_t lists_offset, lists_size; /* of its range lists, which come last */
};

MUST_CHECK struct error *split_copy_make(const struct dwarf_sections *sections, struct split_copy *out);
/* Those who have the file open already are not affected. */
MUST_CHECK struct error *split_copy_add_range_list(struct split_copy *copy, const void *list, size_t size);
