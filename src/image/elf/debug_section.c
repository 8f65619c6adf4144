#include "image/elf/debug_section.h"

#include "base/cursor.h"
#include "base/text.h"

#include <endian.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* zlib cannot do better than 1,032 to 1. zstd can, but not on a large amount of real DWARF. */
enum { BEST_RATIO = 1032, ALWAYS_UNPACKED = 16 << 20, BLOCK_SIZE = 1 << 16 };
enum { NOT_COMPRESSED = 0, COMPRESSED_ZLIB = 1, COMPRESSED_ZSTD = 2 };

/* A section as it lies in the file. */
struct stored {
    const char *name;
    uint64_t offset, size; /* of what follows any header */
    uint32_t compression;
    uint64_t full_size;
};

struct stored_list {
    VECTOR_OF(struct stored);
    uint64_t size, full_size;
};

static bool read_at(const struct elf_image *image, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t more = pread(elf_image_descriptor(image), (char *)bytes + done, size - done, (off_t)(offset + done));
        if (more <= 0)
            return false;
        done += more;
    }
    return true;
}

static Elf_Scn *next_named(const struct elf_image *image, Elf_Scn *section, const char *name, GElf_Shdr *header,
                           const char **full_name)
{
    Elf *elf = elf_image_handle(image);
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    while ((section = elf_nextscn(elf, section))) {
        const char *found = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && header->sh_type != SHT_NOBITS &&
            (string_starts_with(found, ".debug_") || string_starts_with(found, ".zdebug_")) &&
            string_equals(strchr(found, '_') + 1, name)) {
            *full_name = found;
            return section;
        }
    }
    return NULL;
}

bool debug_section_exists(const struct elf_image *image, const char *name)
{
    return next_named(image, NULL, name, &(GElf_Shdr){0}, &(const char *){NULL});
}

static struct error *damaged(const struct stored *stored)
{
    return error_new("%s is damaged", stored->name);
}

/* A .zdebug section starts with "ZLIB" and its full size, the high byte first. */
static struct error *read_compression(const struct elf_image *image, const GElf_Shdr *header, struct stored *stored)
{
    uint8_t head[sizeof(Elf64_Chdr)];
    size_t head_size = header->sh_flags & SHF_COMPRESSED ? sizeof head : stored->name[1] == 'z' ? 12 : 0;
    if (head_size > stored->size || !read_at(image, stored->offset, head, head_size))
        return damaged(stored);
    struct cursor cursor = cursor_over(head, head_size);
    if (header->sh_flags & SHF_COMPRESSED) {
        stored->compression = (uint32_t)cursor_integer(&cursor, 8);
        stored->full_size = cursor_integer(&cursor, 8);
        if (stored->compression != COMPRESSED_ZLIB && stored->compression != COMPRESSED_ZSTD)
            return error_new("%s has an unknown compression, of type %u", stored->name, stored->compression);
    } else if (head_size) {
        if (memcmp(cursor_take(&cursor, 4), "ZLIB", 4) != 0)
            return error_new("%s has an unknown compression", stored->name);
        stored->compression = COMPRESSED_ZLIB;
        stored->full_size = be64toh(cursor_integer(&cursor, 8));
    }
    stored->offset += head_size;
    stored->size -= head_size;
    return NULL;
}

static struct error *list_stored(const struct elf_image *image, const char *name, struct arena *arena,
                                 struct stored_list *list)
{
    struct stat status;
    uint64_t file_size = fstat(elf_image_descriptor(image), &status) == 0 ? status.st_size : 0;
    GElf_Shdr header;
    const char *full_name = NULL;
    for (Elf_Scn *section = NULL; (section = next_named(image, section, name, &header, &full_name));) {
        struct stored stored = {full_name, header.sh_offset, header.sh_size, NOT_COMPRESSED, header.sh_size};
        if (stored.offset > file_size || stored.size > file_size - larger(stored.offset, list->size))
            return error_new("%s is cut short", full_name);
        TRY(read_compression(image, &header, &stored));
        list->size += stored.size;
        if (stored.full_size > ALWAYS_UNPACKED + BEST_RATIO * list->size - list->full_size)
            return error_new("%s would unpack to over %d times its size", full_name, BEST_RATIO);
        list->full_size += stored.full_size;
        VECTOR_PUSH(arena, list, stored);
    }
    return NULL;
}

static bool unpack(const struct elf_image *image, const struct stored *stored, uint8_t *out)
{
    if (stored->compression == NOT_COMPRESSED)
        return read_at(image, stored->offset, out, stored->size);
    SCOPED(memory_release) uint8_t *packed = memory_allocate(stored->size + 1, 1);
    if (!read_at(image, stored->offset, packed, stored->size))
        return false;
    if (stored->compression == COMPRESSED_ZSTD)
        return ZSTD_decompress(out, stored->full_size, packed, stored->size) == stored->full_size;
    /* With zlib itself, this would be half of the time that a core takes to analyse. */
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        memory_exhausted();
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, packed, stored->size, out, stored->full_size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}

static struct error *unpack_all(const struct elf_image *image, const struct stored_list *list, uint8_t *out)
{
    VECTOR_EACH(stored, list) {
        if (!unpack(image, stored, out))
            return damaged(stored);
        out += stored->full_size;
    }
    return NULL;
}

struct error *debug_section_read(const struct elf_image *image, const char *name, struct arena *arena,
                                 struct section_bytes *out)
{
    struct stored_list list = {0};
    TRY(list_stored(image, name, arena, &list));
    *out = (struct section_bytes){ARENA_ARRAY(arena, uint8_t, list.full_size + 1), list.full_size};
    return unpack_all(image, &list, out->bytes);
}

/* The room for what is not read is never touched, and so takes no memory. */
struct error *lazy_section_open(const struct elf_image *image, const char *name, struct arena *arena,
                                struct lazy_section *out)
{
    struct stored_list list = {0};
    TRY(list_stored(image, name, arena, &list));
    *out = (struct lazy_section){image, {ARENA_ARRAY(arena, uint8_t, list.full_size + 1), list.full_size}};
    if (list.count != 1 || list.items->compression != NOT_COMPRESSED)
        return unpack_all(image, &list, out->whole.bytes);
    out->file_offset = list.items->offset;
    out->has_block = ARENA_ARRAY(arena, bool, list.full_size / BLOCK_SIZE + 1);
    return NULL;
}

const uint8_t *lazy_section_part(struct lazy_section *section, uint64_t offset, uint64_t size)
{
    const struct section_bytes *whole = &section->whole;
    if (offset > whole->size || size > whole->size - offset)
        return NULL;
    for (uint64_t at = offset - offset % BLOCK_SIZE; section->has_block && at < offset + size; at += BLOCK_SIZE) {
        bool *has_block = &section->has_block[at / BLOCK_SIZE];
        *has_block = *has_block || read_at(section->image, section->file_offset + at, whole->bytes + at,
                                           smaller(BLOCK_SIZE, whole->size - at));
        if (!*has_block)
            return NULL;
    }
    return whole->bytes + offset;
}

const char *lazy_section_string(struct lazy_section *section, uint64_t offset)
{
    for (uint64_t at = offset; at < section->whole.size;) {
        uint64_t size = smaller(BLOCK_SIZE - at % BLOCK_SIZE, section->whole.size - at);
        const uint8_t *part = lazy_section_part(section, at, size);
        if (!part)
            break;
        if (memchr(part, 0, size))
            return (const char *)section->whole.bytes + offset;
        at += size;
    }
    return NULL;
}
