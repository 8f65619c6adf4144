/* An ELF file for this processor, which is not trusted. Its parts are read on demand and never mapped, so a file that
 * shrinks under us cannot raise SIGBUS. A damaged part reads as absent. Addresses are the file's own, before any load
 * bias. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <gelf.h>
#include <stdbool.h>

struct elf_image;

/* Lets all who open one file share its descriptor and its tables. A zeroed one is empty. It must outlive its images. */
struct elf_pool {
    struct elf_image *first;
};

/* Takes over `descriptor`, even on failure. The error's number is ENOEXEC if the file is not ELF for this processor. */
MUST_CHECK struct error *elf_image_open(struct elf_pool *pool, int descriptor, const char *name,
                                        struct elf_image **out);
/* The same image, to be closed once more. */
struct elf_image *elf_image_share(struct elf_image *image);
/* Once for each successful open. */
void elf_image_close(struct elf_image *image);

int elf_image_descriptor(const struct elf_image *image);
/* Whether they may be one file, reached through two overlays. */
bool elf_image_may_be_same(const struct elf_image *first, const struct elf_image *second);
uint64_t elf_image_entry(const struct elf_image *image);
/* The name by which programs ask for this library, or NULL. */
const char *elf_image_soname(struct elf_image *image);
/* Whether it was linked as a program, and not as a library or a loader. */
bool elf_image_is_program(struct elf_image *image);
/* Whether Go's linker has had a part in it. */
bool elf_image_is_go(struct elf_image *image);
/* Whether the loader writes in its code. */
bool elf_image_relocates_code(struct elf_image *image);

struct segment {
    uint64_t address, memory_size;
    uint64_t offset, file_size;
    bool executable, writable;
};

struct segments {
    VECTOR_OF(struct segment);
};

const struct segments *elf_image_segments(const struct elf_image *image);
/* The segment in which the file supplies the byte at `address`, or NULL. */
const struct segment *elf_image_segment_at(const struct elf_image *image, uint64_t address);

static inline uint64_t segment_file_offset(const struct segment *segment, uint64_t address)
{
    return address - segment->address + segment->offset;
}

/* Reads up to `length` bytes, no further than the end of their segment, and returns how many. */
size_t elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t length);

/* The address of the word that the loader fills with the answer of the IFUNC resolver at `resolver`, or 0. */
uint64_t elf_image_resolver_slot(struct elf_image *image, uint64_t resolver);

/* For the readers of the file's tables. */

Elf *elf_image_handle(const struct elf_image *image);
/* The next section of this type after `previous`, which may be NULL; or NULL. */
Elf_Scn *elf_image_next_section(const struct elf_image *image, Elf_Scn *previous, uint32_t type, GElf_Shdr *header);
Elf_Scn *elf_image_named_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
/* The same, of those after `section`. */
Elf_Scn *elf_image_next_named(const struct elf_image *image, Elf_Scn *section, const char *name, GElf_Shdr *header);

/* NULL for no section, and for one that is damaged. libelf also gives NULL when memory runs out. That must not be taken
 * for damage, since code would then be patched without knowledge of its landing pads. */
Elf_Data *elf_section_data(Elf_Scn *section);

/* A table that is made from the file when it is first wanted, and kept with the image. */
struct elf_table {
    void *(*read)(struct elf_image *image, struct arena *arena); /* never gives NULL */
    void (*release)(void *table);                                /* for what is not in the arena; or NULL */
};

void *elf_image_table(struct elf_image *image, const struct elf_table *kind);
