#include "target/kernel/stopped/kernel_reader.h"

#include "base/cursor.h"
#include "image/kernel/kallsyms.h"

#include <bpf/btf.h>
#include <errno.h>
#include <inttypes.h>

enum { LONGEST_LIST = 1 << 22, LONGEST_NAME = 64 };

struct error *kernel_reader_outcome(struct kernel_reader *reader)
{
    struct error *error = reader->error;
    reader->error = NULL;
    return error;
}

void kernel_reader_keep(struct kernel_reader *reader, struct error *error)
{
    reader->error = error_first(reader->error, error);
}

uint64_t kernel_optional_symbol(struct kernel_reader *reader, const char *name)
{
    uint64_t *address = table_get(&reader->symbols, name);
    if (!address) {
        address = ARENA_NEW(&reader->arena, uint64_t);
        error_free(kernel_image_find_symbol(reader->image, KERNEL_ITSELF, name, address));
        table_put(&reader->symbols, &reader->arena, name, address);
    }
    return *address;
}

uint64_t kernel_symbol(struct kernel_reader *reader, const char *name)
{
    uint64_t address = kernel_optional_symbol(reader, name);
    if (!address)
        kernel_reader_keep(reader, error_new("this kernel has no symbol %s", name));
    return address;
}

/* Moves `*id` from a struct to the type of its member, which may be within one that has no name. */
static bool enter_member(const struct btf *btf, uint32_t *id, const char *name, struct kernel_member *place)
{
    const struct btf_type *record = btf__type_by_id(btf, btf__resolve_type(btf, *id));
    for (unsigned index = 0; record && btf_is_composite(record) && index < btf_vlen(record); index++) {
        const struct btf_member *member = &btf_members(record)[index];
        const char *its = btf__name_by_offset(btf, member->name_off);
        *id = member->type;
        place->bits = btf_member_bitfield_size(record, index);
        if (*its ? string_equals(its, name) : enter_member(btf, id, name, place)) {
            place->bit_offset += btf_member_bit_offset(record, index);
            return true;
        }
    }
    return false;
}

static struct kernel_member find_member(const struct btf *btf, char *path)
{
    int32_t found = btf__find_by_name_kind(btf, strsep(&path, "."), BTF_KIND_STRUCT);
    uint32_t id = found;
    struct kernel_member member = {found > 0};
    while (path && member.exists)
        member.exists = enter_member(btf, &id, strsep(&path, "."), &member);
    int64_t size = member.exists ? btf__resolve_size(btf, id) : 0;
    member.bits = member.bits ?: 8 * (uint64_t)(size > 0 ? size : 0);
    return member.exists ? member : (struct kernel_member){0};
}

struct kernel_member kernel_member(struct kernel_reader *reader, const char *path)
{
    struct kernel_member *member = table_get(&reader->members, path);
    if (!member) {
        struct btf *btf = NULL;
        error_free(kernel_image_types(reader->image, NULL, &btf)); /* a stopped kernel has them from the start */
        member = ARENA_NEW(&reader->arena, struct kernel_member);
        *member = find_member(btf, arena_string(&reader->arena, path));
        table_put(&reader->members, &reader->arena, path, member);
    }
    return *member;
}

static struct kernel_member needed_member(struct kernel_reader *reader, const char *path)
{
    struct kernel_member member = kernel_member(reader, path);
    if (!member.exists)
        kernel_reader_keep(reader, error_new("this kernel has no struct %s", path));
    return member;
}

uint64_t kernel_offset(struct kernel_reader *reader, const char *path)
{
    return needed_member(reader, path).bit_offset / 8;
}

uint64_t kernel_size(struct kernel_reader *reader, const char *path)
{
    return needed_member(reader, path).bits / 8;
}

static bool read_bytes(struct kernel_reader *reader, uint64_t address, void *out, size_t size)
{
    if (!reader->error)
        reader->error = kernel_space_read(&reader->space, address, out, size);
    return !reader->error;
}

uint64_t kernel_integer(struct kernel_reader *reader, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return read_bytes(reader, address, &value, size) ? value : 0;
}

uint64_t kernel_field(struct kernel_reader *reader, uint64_t object, const char *path)
{
    struct kernel_member member = needed_member(reader, path);
    unsigned bits = smaller(member.bits, 64);
    uint8_t bytes[sizeof(uint64_t) + 1];
    return read_bytes(reader, object + member.bit_offset / 8, bytes, (member.bit_offset % 8 + bits + 7) / 8)
               ? bits_read(bytes, member.bit_offset % 8, bits, false)
               : 0;
}

uint64_t kernel_field_in(struct kernel_reader *reader, const void *copy, const char *path)
{
    struct kernel_member member = needed_member(reader, path);
    return reader->error ? 0 : bits_read(copy, member.bit_offset, smaller(member.bits, 64), false);
}

const char *kernel_name_field(struct kernel_reader *reader, uint64_t object, const char *path, struct arena *arena)
{
    char name[LONGEST_NAME + 1] = "";
    read_bytes(reader, object + kernel_offset(reader, path), name, smaller(kernel_size(reader, path), LONGEST_NAME));
    kallsyms_clean_name(name);
    return arena_string(arena, name);
}

/* A ring that misses the head comes back to `landmark`, which moves on at each power of two. */
void kernel_list(struct kernel_reader *reader, uint64_t head, uint64_t offset, struct arena *arena,
                 struct kernel_addresses *out)
{
    uint64_t landmark = head;
    uint64_t link = kernel_integer(reader, head, sizeof link);
    for (size_t count = 1; link != head && !reader->error; count++) {
        if (link == landmark || count == LONGEST_LIST)
            reader->error = error_numbered(EFAULT, error_new("the list at 0x%" PRIx64 " does not end", head));
        VECTOR_PUSH(arena, out, link - offset);
        landmark = count & (count - 1) ? landmark : link;
        link = kernel_integer(reader, link, sizeof link);
    }
}
