/* What Go's linker says of a file as a whole: the compiler's version, and runtime.moduledata, which leads to the tables
 * wherever a linker has put them. No symbols are needed. Addresses are the file's own. */
#pragma once

#include "image/code/code_range.h"
#include "image/elf/elf_image.h"

enum { GO_OLDEST_VERSION = 18 };

/* The 19 of go1.19.8. It is 0 if the file is not Go's, is older than GO_OLDEST_VERSION, or does not say. */
int go_version(struct elf_image *image);

enum go_table_layout { GO_LAYOUT_1_18, GO_LAYOUT_1_20 };

struct go_module {
    uint64_t address; /* of runtime.moduledata */
    enum go_table_layout layout;
    /* The parts of .gopclntab, in this order. `records` starts with an index of `function_count` + 1 entries. */
    struct code_range names, units, files, values, records;
    uint64_t function_count;
    uint64_t text;          /* from which the entries of functions count */
    uint64_t function_data; /* from which their other tables count; 0 if it is not known */
    struct code_range data, bss, types;
};

/* Fails with the reason why a file of Go's cannot be read. */
MUST_CHECK struct error *go_module_find(struct elf_image *image, struct go_module *out);
