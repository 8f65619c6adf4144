/* The layouts are those of pcHeader and moduledata in Go's runtime/symtab.go, and of debug/buildinfo. */
#include "image/go/go_module.h"

#include "base/cursor.h"
#include "machine/elf_abi.h"

#include <inttypes.h>
#include <stdlib.h>

static const uint32_t MAGIC_1_18 = 0xfffffff0, MAGIC_1_20 = 0xfffffff1, LEAST_MAGIC = 0xffffff00;

/* Words of moduledata. A slice takes three. From WORD_TYPES on they lie two further since Go 1.20. */
enum {
    WORD_HEADER = 0,
    WORD_NAMES = 1,
    WORD_UNITS = 4,
    WORD_FILES = 7,
    WORD_VALUES = 10,
    WORD_RECORDS = 13,
    WORD_INDEX = 16,
    WORD_TEXT = 22,
    WORD_DATA = 26,
    WORD_BSS = 28,
    WORD_TYPES = 35,
    WORD_FUNCTION_DATA = 38,
    MODULE_WORDS = 42,
};

enum { LARGEST_HEADER = 256, BUILD_FLAGS_AT = 15, BUILD_STRINGS_AT = 32, BUILD_HAS_STRINGS = 2 };

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_unit, pointer_bytes;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, values, records; /* from the header */
};

static void *read_version(struct elf_image *image, struct arena *arena)
{
    int *version = ARENA_NEW(arena, int);
    GElf_Shdr section;
    char bytes[BUILD_STRINGS_AT + 64] = {0};
    if (!elf_image_named_section(image, ".go.buildinfo", &section) ||
        !elf_image_read(image, section.sh_addr, bytes, sizeof bytes - 1) ||
        !(bytes[BUILD_FLAGS_AT] & BUILD_HAS_STRINGS))
        return version;
    const char *start = strstr(bytes + BUILD_STRINGS_AT, "go1.");
    *version = start ? (int)smaller(strtoul(start + strlen("go1."), NULL, 10), INT16_MAX) : 0;
    return version;
}

int go_version(struct elf_image *image)
{
    static const struct elf_table kind = {read_version};
    return *(int *)elf_image_table(image, &kind);
}

struct words {
    uint64_t address;
    VECTOR_OF(uint64_t);
};

static struct words read_words(struct elf_image *image, const GElf_Shdr *section, struct arena *arena)
{
    const struct segment *segment = elf_image_segment_at(image, section->sh_addr);
    size_t count = segment ? smaller(section->sh_size, segment->file_size) / sizeof(uint64_t) : 0;
    struct words words = {section->sh_addr, ARENA_ARRAY(arena, uint64_t, count)};
    words.count = elf_image_read(image, words.address, words.items, count * sizeof(uint64_t)) / sizeof(uint64_t);
    return words;
}

/* Some linkers leave a word at zero if the loader is to fill it. */
static void relocate(struct elf_image *image, struct words *words)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_image_next_section(image, section, SHT_RELA, &header));) {
        Elf_Data *data = elf_section_data(section);
        GElf_Rela entry;
        for (int index = 0; data && gelf_getrela(data, index, &entry); index++) {
            uint64_t word = (entry.r_offset - words->address) / sizeof(uint64_t);
            if (GELF_R_TYPE(entry.r_info) == ELF_RELOCATION_RELATIVE && words->items && word < words->count)
                words->items[word] = entry.r_addend;
        }
    }
}

/* It starts with the address of the header, and then has slices of the tables that follow that. */
static bool is_module(struct elf_image *image, const uint64_t *words, struct header *header)
{
    if (words[WORD_NAMES] - words[WORD_HEADER] - 1 >= LARGEST_HEADER)
        return false;
    for (int slice = WORD_NAMES; slice <= WORD_INDEX; slice += 3)
        if (!words[slice + 1] || words[slice + 1] != words[slice + 2])
            return false;
    return elf_image_read(image, words[WORD_HEADER], header, sizeof *header) == sizeof *header &&
           header->magic >= LEAST_MAGIC;
}

static const uint64_t *search(struct elf_image *image, const struct words *words, struct header *header)
{
    for (size_t index = 0; index + MODULE_WORDS <= words->count; index++)
        if (is_module(image, words->items + index, header))
            return words->items + index;
    return NULL;
}

/* Go 1.26 has moved the functions' other tables into .gopclntab, and gives its end next. That is a check on the layout
 * of a later version. */
static uint64_t find_function_data(struct elf_image *image, const uint64_t *words, const struct go_module *module)
{
    uint64_t start = words[WORD_FUNCTION_DATA];
    bool is_in_table = module->records.end <= start && start <= words[WORD_FUNCTION_DATA + 1] &&
                       elf_image_segment_at(image, start) == elf_image_segment_at(image, module->records.start);
    return go_version(image) < 26 || is_in_table ? start : 0;
}

static struct error *describe(struct elf_image *image, const uint64_t *words, const struct header *header,
                              struct go_module *out)
{
    if (header->magic != MAGIC_1_18 && header->magic != MAGIC_1_20)
        return error_new("its Go function table has an unknown layout, %#" PRIx32, header->magic);
    out->layout = header->magic == MAGIC_1_18 ? GO_LAYOUT_1_18 : GO_LAYOUT_1_20;
    uint64_t base = words[WORD_HEADER];
    out->names = (struct code_range){base + header->names, base + header->units};
    out->units = (struct code_range){base + header->units, base + header->files};
    out->files = (struct code_range){base + header->files, base + header->values};
    out->values = (struct code_range){base + header->values, base + header->records};
    out->records = (struct code_range){base + header->records, words[WORD_RECORDS] + words[WORD_RECORDS + 1]};
    out->function_count = header->function_count;
    out->text = words[WORD_TEXT];
    out->data = (struct code_range){words[WORD_DATA], words[WORD_DATA + 1]};
    out->bss = (struct code_range){words[WORD_BSS], words[WORD_BSS + 1]};
    const uint64_t *later = out->layout == GO_LAYOUT_1_18 ? words : words + 2;
    out->types = (struct code_range){later[WORD_TYPES], later[WORD_TYPES + 1]};
    out->function_data = find_function_data(image, later, out);

    const struct segment *segment = elf_image_segment_at(image, out->names.start);
    const struct code_range parts[] = {out->names, out->units, out->files, out->values, out->records};
    bool is_sound = segment && out->records.end <= segment->address + segment->file_size && out->text <= INT64_MAX &&
                    words[WORD_INDEX + 1] == out->function_count + 1;
    for (size_t index = 0; index < COUNT_OF(parts); index++)
        is_sound &= parts[index].start < parts[index].end && parts[index].start == words[WORD_NAMES + 3 * index];
    return is_sound ? NULL : error_new("its Go function table is damaged");
}

struct error *go_module_find(struct elf_image *image, struct go_module *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    GElf_Shdr section = {0};
    struct words words = {0};
    if (elf_image_named_section(image, ".go.module", &section) ||
        elf_image_named_section(image, ".noptrdata", &section))
        words = read_words(image, &section, &arena);
    struct header header;
    const uint64_t *found = search(image, &words, &header);
    if (!found) {
        relocate(image, &words);
        found = search(image, &words, &header);
    }
    if (!go_version(image) && (!found || (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20)))
        return error_new("its Go function table is damaged or older than Go 1.%d", GO_OLDEST_VERSION);
    if (!found)
        return error_new("its Go function table is damaged, or has a layout of Go 1.%d that is not known",
                         go_version(image));
    *out = (struct go_module){words.address + (found - words.items) * sizeof *found};
    return describe(image, found, &header, out);
}
