/* Reads the sections of debug information, however they are compressed. libelf knows zstd only from 0.189, and only if
 * it was built with it. */
#pragma once

#include "image/elf/elf_image.h"

struct section_bytes {
    uint8_t *bytes; /* a NUL follows them */
    size_t size;
};

/* A `name` such as "info.dwo" stands for .debug_info.dwo and for .zdebug_info.dwo. */
bool debug_section_exists(const struct elf_image *image, const char *name);

/* Joins all the sections of that name, since a compiler gives each type unit its own. Empty if there is none. */
MUST_CHECK struct error *debug_section_read(const struct elf_image *image, const char *name, struct arena *arena,
                                            struct section_bytes *out);

/* A section of which only parts are wanted. Unless it is compressed, only those are read. */
struct lazy_section {
    const struct elf_image *image;
    struct section_bytes whole;
    uint64_t file_offset;
    bool *has_block; /* NULL if all has been read */
};

MUST_CHECK struct error *lazy_section_open(const struct elf_image *image, const char *name, struct arena *arena,
                                           struct lazy_section *out);
/* These two give NULL for what is not in the section. */
const uint8_t *lazy_section_part(struct lazy_section *section, uint64_t offset, uint64_t size);
const char *lazy_section_string(struct lazy_section *section, uint64_t offset);
