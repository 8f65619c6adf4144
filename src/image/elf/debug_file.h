/* Finds the DWARF that belongs to an ELF file. A file that does not match is never used. */
#pragma once

#include "base/target_fs.h"
#include "image/elf/elf_image.h"

#include <elfutils/libdw.h>

struct debug_file {
    struct elf_image *image; /* the file itself if it holds DWARF, a separate file, or NULL */
    const char *path;        /* of a separate file, or NULL */
    const char *problem;     /* why what was found cannot be used, or NULL */
};

/* Looks by build id and by debug link, in the target's root and then on this machine, and last asks debuginfod. `path`
 * is the file's own, as the target knows it. The first call decides, and the result lives as long as the image. It
 * reads no DWARF. */
struct debug_file *debug_file_find(struct elf_image *image, const char *path, const struct target_fs *target_fs);

/* The first call reads the DWARF. NULL if there is none, or if it is damaged, which sets `problem`. */
Dwarf *debug_file_dwarf(struct debug_file *file);
