/* The mappings of an address space. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

struct target_fs;

struct region {
    uint64_t start, end;
    uint64_t offset;  /* in its file */
    const char *path; /* of its file, or a name such as [stack], or "" */
    bool readable, writable, executable, is_file;
    /* These are known only of a live process, and the last three only in detail. */
    uint64_t device, inode;
    bool is_shared;
    bool has_own_pages; /* that no file holds */
    bool is_huge;       /* of hugetlbfs */
    bool is_withheld;   /* a device's memory, or marked MADV_DONTDUMP */
};

struct regions {
    VECTOR_OF(struct region);
};

/* Appends those of a live process, whose directory in /proc is given. For `in_detail` the kernel walks page tables. */
MUST_CHECK struct error *regions_read(int directory, bool in_detail, struct arena *arena, struct regions *out);

/* Opens the very file that a live process has mapped there. The error's number is ENOEXEC for a device. */
MUST_CHECK struct error *region_open(const struct region *region, int directory, const struct target_fs *target_fs,
                                     int *out);

/* Whether it is code that may be a module's. That of memory files is left out, since each process may have its own. */
bool region_is_code_of_file(const struct region *region);

/* Whether `region`, which is one of `regions`, stands apart from the rest of its file, and shows bytes that another
 * mapping has too. */
bool region_is_view(const struct regions *regions, const struct region *region);

/* By rising address. */
void regions_sort(struct regions *regions);

/* Without the mark that the kernel puts after the path of a file that has been deleted. */
const char *region_plain_path(const struct region *region, struct arena *arena);
bool region_is_deleted(const struct region *region);
/* Whether it is of a file from which a JVM maps its classes. */
bool region_is_class_archive(const struct region *region);
