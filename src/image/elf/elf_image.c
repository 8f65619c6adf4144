#include "image/elf/elf_image.h"

#include "base/text.h"
#include "machine/elf_abi.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct kept_table {
    const struct elf_table *kind;
    void *table;
};

struct elf_image {
    struct elf_pool *pool;
    struct elf_image *next;
    size_t references;
    int descriptor;
    struct stat status;
    Elf *elf;
    uint64_t entry;
    struct segments segments;
    struct {
        VECTOR_OF(struct kept_table);
    } tables;
    struct arena arena;
};

static bool is_same_file(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino && first->st_size == second->st_size &&
           first->st_mtim.tv_sec == second->st_mtim.tv_sec && first->st_mtim.tv_nsec == second->st_mtim.tv_nsec;
}

static void read_segments(struct elf_image *image)
{
    uint64_t size = image->status.st_size;
    GElf_Phdr header;
    for (int index = 0; gelf_getphdr(image->elf, index, &header); index++) {
        if (header.p_type != PT_LOAD || header.p_vaddr > INT64_MAX || header.p_memsz > INT64_MAX)
            continue;
        uint64_t present = size - smaller(size, header.p_offset);
        VECTOR_PUSH(&image->arena, &image->segments,
                    (struct segment){.address = header.p_vaddr,
                                     .memory_size = header.p_memsz,
                                     .offset = header.p_offset,
                                     .file_size = smaller(smaller(header.p_filesz, header.p_memsz), present),
                                     .executable = header.p_flags & PF_X,
                                     .writable = header.p_flags & PF_W});
    }
}

struct error *elf_image_open(struct elf_pool *pool, int descriptor, const char *name, struct elf_image **out)
{
    SCOPED(descriptor_close) int owned = descriptor;
    struct stat status;
    if (fstat(owned, &status) < 0)
        return error_system(errno, "cannot examine %s", name);
    for (struct elf_image *known = pool->first; known; known = known->next) {
        if (is_same_file(&known->status, &status)) {
            known->references++;
            *out = known;
            return NULL;
        }
    }

    elf_version(EV_CURRENT);
    errno = 0;
    Elf *elf = elf_begin(owned, ELF_C_READ, NULL);
    if (!elf && errno == ENOMEM)
        memory_exhausted();
    const Elf64_Ehdr *header = elf ? elf64_getehdr(elf) : NULL;
    if (!header || header->e_machine != ELF_MACHINE || header->e_ident[EI_DATA] != ELFDATA2LSB) {
        elf_end(elf);
        return error_numbered(ENOEXEC, error_new("%s is not a " ELF_MACHINE_NAME " ELF file", name));
    }

    struct elf_image *image = memory_allocate(1, sizeof *image);
    *image = (struct elf_image){pool, pool->first, 1, owned, status, elf, header->e_entry};
    owned = -1;
    read_segments(image);
    *out = pool->first = image;
    return NULL;
}

bool elf_image_may_be_same(const struct elf_image *first, const struct elf_image *second)
{
    const struct stat *mine = &first->status;
    const struct stat *theirs = &second->status;
    return (uint32_t)mine->st_ino == (uint32_t)theirs->st_ino && mine->st_size == theirs->st_size &&
           mine->st_mtim.tv_sec == theirs->st_mtim.tv_sec && mine->st_mtim.tv_nsec == theirs->st_mtim.tv_nsec;
}

struct elf_image *elf_image_share(struct elf_image *image)
{
    image->references++;
    return image;
}

void elf_image_close(struct elf_image *image)
{
    if (!image || --image->references)
        return;
    struct elf_image **link = &image->pool->first;
    while (*link != image)
        link = &(*link)->next;
    *link = image->next;

    VECTOR_EACH(kept, &image->tables)
        if (kept->kind->release)
            kept->kind->release(kept->table);
    elf_end(image->elf);
    descriptor_close(&image->descriptor);
    arena_free(&image->arena);
    free(image);
}

int elf_image_descriptor(const struct elf_image *image)
{
    return image->descriptor;
}

uint64_t elf_image_entry(const struct elf_image *image)
{
    return image->entry;
}

/* `*strings` is the section that holds the names. */
static bool find_dynamic_entry(struct elf_image *image, int64_t tag, GElf_Dyn *out, size_t *strings)
{
    GElf_Shdr header = {0};
    Elf_Scn *section = elf_image_next_section(image, NULL, SHT_DYNAMIC, &header);
    Elf_Data *data = elf_section_data(section);
    *strings = header.sh_link;
    for (int index = 0; data && gelf_getdyn(data, index, out); index++)
        if (out->d_tag == tag)
            return true;
    return false;
}

const char *elf_image_soname(struct elf_image *image)
{
    GElf_Dyn entry;
    size_t strings = 0;
    return find_dynamic_entry(image, DT_SONAME, &entry, &strings) ? elf_strptr(image->elf, strings, entry.d_un.d_val)
                                                                  : NULL;
}

bool elf_image_is_program(struct elf_image *image)
{
    return elf64_getehdr(image->elf)->e_type == ET_EXEC ||
           find_dynamic_entry(image, DT_DEBUG, &(GElf_Dyn){0}, &(size_t){0});
}

bool elf_image_is_go(struct elf_image *image)
{
    return elf_image_named_section(image, ".go.buildinfo", &(GElf_Shdr){0});
}

bool elf_image_relocates_code(struct elf_image *image)
{
    GElf_Dyn entry;
    size_t strings = 0;
    return find_dynamic_entry(image, DT_TEXTREL, &entry, &strings) ||
           (find_dynamic_entry(image, DT_FLAGS, &entry, &strings) && entry.d_un.d_val & DF_TEXTREL);
}

const struct segments *elf_image_segments(const struct elf_image *image)
{
    return &image->segments;
}

const struct segment *elf_image_segment_at(const struct elf_image *image, uint64_t address)
{
    VECTOR_EACH(segment, &image->segments)
        if (address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

size_t elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t length)
{
    const struct segment *segment = elf_image_segment_at(image, address);
    if (!segment)
        return 0;
    length = smaller(length, segment->address + segment->file_size - address);
    ssize_t done = pread(image->descriptor, bytes, length, (off_t)segment_file_offset(segment, address));
    return done < 0 ? 0 : done;
}

uint64_t elf_image_resolver_slot(struct elf_image *image, uint64_t resolver)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_image_next_section(image, section, SHT_RELA, &header));) {
        Elf_Data *data = elf_section_data(section);
        GElf_Rela entry;
        for (int index = 0; data && gelf_getrela(data, index, &entry); index++)
            if (GELF_R_TYPE(entry.r_info) == ELF_RELOCATION_IFUNC && (uint64_t)entry.r_addend == resolver)
                return entry.r_offset;
    }
    return 0;
}

Elf *elf_image_handle(const struct elf_image *image)
{
    return image->elf;
}

Elf_Scn *elf_image_next_section(const struct elf_image *image, Elf_Scn *previous, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = previous; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

Elf_Scn *elf_image_named_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
    return elf_image_next_named(image, NULL, name, header);
}

Elf_Scn *elf_image_next_named(const struct elf_image *image, Elf_Scn *section, const char *name, GElf_Shdr *header)
{
    size_t names = 0;
    if (elf_getshdrstrndx(image->elf, &names) < 0)
        return NULL;
    while ((section = elf_nextscn(image->elf, section))) {
        const char *found = gelf_getshdr(section, header) ? elf_strptr(image->elf, names, header->sh_name) : NULL;
        if (found && string_equals(found, name))
            return section;
    }
    return NULL;
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
    errno = 0;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data && errno == ENOMEM)
        memory_exhausted();
    return data;
}

void *elf_image_table(struct elf_image *image, const struct elf_table *kind)
{
    VECTOR_EACH(kept, &image->tables)
        if (kept->kind == kind)
            return kept->table;
    void *table = kind->read(image, &image->arena);
    VECTOR_PUSH(&image->arena, &image->tables, (struct kept_table){kind, table});
    return table;
}
