/* Finds the DWARF that belongs to an ELF file. A file that does not match is never used. */
#pragma once

#include "base/target_fs.h"
#include "image/dwarf/sections.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_file {
    struct elf_image *image;      /* the file itself if it holds DWARF, a separate file, or NULL */
    const char *path;             /* of a separate file, or NULL */
    const char *problem;          /* why what was found cannot be used, or NULL */
    const char *directory, *name; /* of the file whose DWARF is sought */
    const char *dwarf_directory;  /* of `image` */
};

/* Looks by build id and by debug link, in the target's root and then on this machine, and last asks debuginfod. `path`
 * is the file's own, as the target knows it. The first call decides, and the result lives as long as the image. It
 * reads no DWARF. */
struct debug_file *debug_file_find(struct elf_image *image, const char *path, const struct target_fs *target_fs);
/* The same, but it leaves debuginfod to a later call. */
struct debug_file *debug_file_find_local(struct elf_image *image, const char *path, const struct target_fs *target_fs);
/* Whether debuginfod is still fetching it, or its supplement, in the background. This starts that if need be. */
bool debug_file_is_awaited(struct elf_image *image, const char *path, const struct target_fs *target_fs);

/* The first call reads the DWARF. NULL if there is none, or if it is damaged, which sets `problem`. Where the DWARF is
 * split, this has only skeletons: see image/dwarf/units.h. */
Dwarf *debug_file_dwarf(struct debug_file *file);
/* What that was read from. */
const struct dwarf_sections *debug_file_sections(const struct debug_file *file);

/* The places where a file may be. Give the paths, and zero the rest. */
struct debug_candidates {
    struct strings paths;
    size_t next;
    const char *path;    /* of the last that was opened */
    const char *problem; /* why one that is there is not used, or NULL */
};

/* Opens the next that is there and may be used: each under the target's root, and then each on this machine. NULL when
 * none is left. The caller checks that it matches, and closes it no later than `file` goes. */
struct elf_image *debug_file_open_next(struct debug_file *file, struct debug_candidates *candidates);
