/* From an address to the source: functions, inlined ones too, files and lines. */
#pragma once

#include "image/elf/debug_file.h"

struct source_frame {
    const char *function; /* demangled; or NULL */
    const char *file;     /* or NULL */
    int line;
    bool has_scope;
    Dwarf_Die scope; /* the function, or this inlined copy of it */
};

/* The innermost first. All but the last are inlined. */
struct source_frames {
    VECTOR_OF(struct source_frame);
    const char *problem; /* why the DWARF for the address cannot be read; NULL if it can, or there is none */
};

/* Gives at least one frame, from the symbols if there is no DWARF. For a return address, pass the address before it.
 * `debug` is that of `image`. The result lives as long as the image, and a second call for an address is quick. */
const struct source_frames *source_frames_at(struct elf_image *image, struct debug_file *debug, uint64_t address);
