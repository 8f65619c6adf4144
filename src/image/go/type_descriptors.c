/* A descriptor is a common head, then a part for its kind. That of a named struct goes on with a header for its
 * methods, and then its fields. A name is a byte of flags, its length as a LEB128 number, and its text. */
#include "image/go/type_descriptors.h"

#include "base/cursor.h"
#include "base/text.h"
#include "image/go/go_module.h"
#include "machine/elf_abi.h"

enum { KIND_BITS = 31, FLAG_EXTRA_STAR = 2, MOST_FIELDS = 1024, LONGEST_NAME = 250, NAME_HEAD = 3 };
enum { CHUNK_WORDS = 16 << 10 };

struct head {
    uint64_t size, pointer_bytes;
    uint32_t hash;
    uint8_t flags, alignment, field_alignment, kind;
    uint64_t equal, collector_data;
    int32_t name, pointer_type;
};

struct struct_descriptor {
    struct head head;
    uint64_t package, fields, field_count, field_capacity;
};

struct field {
    uint64_t name, type, offset;
};

/* Where the linker puts descriptors, which depends on its version and on whether the code can be moved. */
static const char *const sections[] = {".go.type", ".data.rel.ro.go.type", ".data.rel.ro", ".rodata"};

/* Linkers sort the relative relocations by address, and put them before the others. */
static uint64_t relocated_value(struct elf_image *image, uint64_t address)
{
    Elf_Data *data = elf_section_data(elf_image_named_section(image, ".rela.dyn", &(GElf_Shdr){0}));
    GElf_Rela entry;
    for (size_t low = 0, high = data ? smaller(data->d_size / sizeof entry, INT32_MAX) : 0; low < high;) {
        size_t middle = (low + high) / 2;
        bool is_relative =
            gelf_getrela(data, (int)middle, &entry) && GELF_R_TYPE(entry.r_info) == ELF_RELOCATION_RELATIVE;
        if (is_relative && entry.r_offset == address)
            return entry.r_addend;
        if (is_relative && entry.r_offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* lld leaves a pointer that the loader is to move as 0. */
static uint64_t pointer_at(struct elf_image *image, uint64_t address)
{
    uint64_t value = 0;
    if (elf_image_read(image, address, &value, sizeof value) != sizeof value)
        return 0;
    return value ?: relocated_value(image, address);
}

static bool read_name(struct elf_image *image, uint64_t address, char out[LONGEST_NAME + 1])
{
    uint8_t bytes[NAME_HEAD + LONGEST_NAME];
    struct cursor cursor = cursor_over(bytes, elf_image_read(image, address, bytes, sizeof bytes));
    cursor_take(&cursor, 1);
    size_t length = smaller(cursor_leb128(&cursor), LONGEST_NAME);
    const void *text = cursor_take(&cursor, length);
    if (!text)
        return false;
    memcpy(out, text, length);
    out[length] = '\0';
    return true;
}

static bool is_name_at(struct elf_image *image, uint64_t address, const char *name)
{
    char found[LONGEST_NAME + 1];
    return read_name(image, address, found) && string_equals(found, name);
}

static bool read_head(struct elf_image *image, uint64_t address, struct head *out)
{
    return address && elf_image_read(image, address, out, sizeof *out) == sizeof *out;
}

bool go_type_at(struct elf_image *image, uint64_t address, struct go_type *out)
{
    struct head head;
    if (!read_head(image, address, &head))
        return false;
    *out = (struct go_type){address, head.size, head.kind & KIND_BITS};
    return true;
}

bool go_type_element(struct elf_image *image, const struct go_type *type, struct go_type *out)
{
    return (type->kind == GO_KIND_POINTER || type->kind == GO_KIND_ARRAY || type->kind == GO_KIND_SLICE) &&
           go_type_at(image, pointer_at(image, type->address + sizeof(struct head)), out);
}

static uint64_t fields_of(struct elf_image *image, uint64_t structure)
{
    return pointer_at(image, structure + offsetof(struct struct_descriptor, fields));
}

/* Returns how many. */
static size_t read_fields(struct elf_image *image, const struct go_type *structure, struct field out[MOST_FIELDS])
{
    struct struct_descriptor descriptor;
    if (structure->kind != GO_KIND_STRUCT ||
        elf_image_read(image, structure->address, &descriptor, sizeof descriptor) != sizeof descriptor)
        return 0;
    uint64_t place = fields_of(image, structure->address);
    size_t count =
        elf_image_read(image, place, out, smaller(descriptor.field_count, MOST_FIELDS) * sizeof *out) / sizeof *out;
    for (struct field *field = out; field < out + count; field++, place += sizeof *field) {
        field->name = field->name ?: relocated_value(image, place + offsetof(struct field, name));
        field->type = field->type ?: relocated_value(image, place + offsetof(struct field, type));
        field->offset >>= go_version(image) == 18; /* whose lowest bit marks an embedded field */
    }
    return count;
}

bool go_type_field(struct elf_image *image, const struct go_type *structure, const char *name, uint64_t *offset,
                   struct go_type *out)
{
    struct field fields[MOST_FIELDS];
    size_t count = read_fields(image, structure, fields);
    uint64_t size = structure->size;
    for (const struct field *field = fields; field < fields + count; field++) {
        if (!is_name_at(image, field->name, name))
            continue;
        *offset = field->offset;
        return go_type_at(image, field->type, out) && out->size <= size && *offset <= size - out->size;
    }
    return false;
}

struct go_fields go_type_fields(struct elf_image *image, const struct go_type *structure, struct arena *arena)
{
    struct go_fields all = {0};
    struct field fields[MOST_FIELDS];
    size_t count = read_fields(image, structure, fields);
    for (const struct field *field = fields; field < fields + count; field++) {
        char name[LONGEST_NAME + 1] = "?";
        read_name(image, field->name, name);
        VECTOR_PUSH(arena, &all, (struct go_field){arena_string(arena, name), field->offset, field->type});
    }
    return all;
}

struct code_ranges go_type_pointer_ranges(struct elf_image *image, const struct go_type *structure, struct arena *arena)
{
    struct code_ranges ranges = {0};
    struct field fields[MOST_FIELDS];
    size_t count = read_fields(image, structure, fields);
    for (const struct field *field = fields; field < fields + count; field++) {
        struct head head;
        uint64_t length = read_head(image, field->type, &head) ? head.pointer_bytes : structure->size;
        if (length && field->offset < structure->size)
            VECTOR_PUSH(
                arena, &ranges,
                (struct code_range){field->offset, field->offset + smaller(length, structure->size - field->offset)});
    }
    return ranges;
}

struct search {
    size_t fewest_fields;
    const char *first, *other;
};

static bool search_section(struct elf_image *image, const GElf_Shdr *section, const struct search *search,
                           struct go_type *out)
{
    enum { WORDS = sizeof(struct struct_descriptor) / sizeof(uint64_t) };
    enum { COUNT = offsetof(struct struct_descriptor, field_count) / sizeof(uint64_t) };
    SCOPED(memory_release) uint64_t *words = memory_allocate(CHUNK_WORDS + WORDS, sizeof *words);
    for (uint64_t done = 0; done < section->sh_size; done += CHUNK_WORDS * sizeof *words) {
        uint64_t start = section->sh_addr + done;
        size_t count = elf_image_read(image, start, words, (CHUNK_WORDS + WORDS) * sizeof *words) / sizeof *words;
        if (count < WORDS)
            return false;
        for (size_t index = 0; index + WORDS <= count; index++) {
            uint64_t fields = words[index + COUNT];
            if (fields - search->fewest_fields > MOST_FIELDS || fields != words[index + COUNT + 1])
                continue;
            struct head head;
            memcpy(&head, &words[index], sizeof head);
            uint64_t address = start + index * sizeof *words;
            *out = (struct go_type){address, head.size, head.kind & KIND_BITS};
            if (out->kind == GO_KIND_STRUCT &&
                is_name_at(image, pointer_at(image, fields_of(image, address)), search->first) &&
                go_type_field(image, out, search->other, &(uint64_t){0}, &(struct go_type){0}))
                return true;
        }
    }
    return false;
}

bool go_type_find_struct(struct elf_image *image, size_t fewest_fields, const char *first, const char *other,
                         struct go_type *out)
{
    struct search search = {fewest_fields, first, other};
    GElf_Shdr section;
    for (size_t index = 0; index < COUNT_OF(sections); index++)
        if (elf_image_named_section(image, sections[index], &section) && search_section(image, &section, &search, out))
            return true;
    return false;
}

const char *go_type_name(struct elf_image *image, uint64_t names_base, const struct go_type *type, struct arena *arena)
{
    struct head head;
    char name[LONGEST_NAME + 1];
    if (!names_base || !read_head(image, type->address, &head) || !read_name(image, names_base + head.name, name) ||
        !*name)
        return NULL;
    return arena_string(arena, name + ((head.flags & FLAG_EXTRA_STAR) != 0));
}
