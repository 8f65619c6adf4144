#include "managed/sites.h"

#include "base/table.h"
#include "base/text.h"
#include "image/code/cold_part.h"
#include "image/code/named_addresses.h"
#include "image/elf/unnamed_functions.h"
#include "image/unwind/eh_frame.h"
#include "machine/elf_abi.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 512, MOST_CANDIDATES = 16 };

void sites_add(struct managed_sites *sites, struct managed_site site)
{
    VECTOR_EACH(known, sites)
        if (known->function == site.function && known->place == site.place && known->instruction == site.instruction &&
            string_equals(known->name, site.name))
            return;
    if (site.function)
        VECTOR_PUSH(sites->arena, sites, site);
}

/* A copy for link-time optimisation has the parameters of the source. Other copies may not. */
static bool is_named(const char *symbol, const char *glob, size_t literal)
{
    if (strncmp(symbol, glob, literal) != 0)
        return false;
    char name[LONGEST_NAME];
    const char *suffix = strstr(symbol, ".lto_priv.");
    (void)snprintf(name, sizeof name, "%.*s", suffix ? (int)(suffix - symbol) : LONGEST_NAME - 1, symbol);
    return !strchr(name, '.') && (!suffix || !strchr(suffix + strlen(".lto_priv."), '.')) && !fnmatch(glob, name, 0);
}

bool sites_add_named(struct managed_sites *sites, const char *glob, struct managed_site site)
{
    site.function = 0;
    size_t literal = strcspn(glob, "*?[");
    VECTOR_EACH(symbol, elf_symbols_of(sites->image)) {
        if (symbol->kind == ELF_SYMBOL_FUNCTION && is_named(symbol->name, glob, literal)) {
            site.function = symbol->address;
            sites_add(sites, site);
        }
    }
    return site.function != 0;
}

uint64_t sites_symbol(const struct managed_sites *sites, const char *name)
{
    const struct elf_symbol *symbol = elf_symbol_named(sites->image, name);
    return symbol ? symbol->address : 0;
}

struct site_argument sites_variable(uint64_t address, uint8_t size)
{
    return (struct site_argument){address ? ARGUMENT_VARIABLE : ARGUMENT_NONE, address, size};
}

struct data_words {
    uint64_t start, count, *items;
};

/* As the loader would leave them, were the file loaded at its own addresses. */
static struct data_words read_words(struct elf_image *image, const struct segment *segment, struct arena *arena)
{
    struct data_words words = {align_up(segment->address, sizeof(uint64_t)), segment->file_size / sizeof(uint64_t)};
    words.items = ARENA_ARRAY(arena, uint64_t, words.count);
    elf_image_read(image, words.start, words.items, words.count * sizeof(uint64_t));
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_image_next_section(image, section, SHT_RELA, &header));) {
        Elf_Data *data = elf_section_data(section);
        GElf_Rela entry;
        for (int index = 0; data && gelf_getrela(data, index, &entry); index++) {
            uint64_t word = (entry.r_offset - words.start) / sizeof(uint64_t);
            if (GELF_R_TYPE(entry.r_info) == ELF_RELOCATION_RELATIVE && word < words.count)
                words.items[word] = entry.r_addend;
        }
    }
    return words;
}

/* The addresses at which the constant data has the text. */
static struct table find_text(struct elf_image *image, const char *name, struct arena *arena)
{
    struct table places = {0};
    GElf_Shdr header;
    Elf_Data *data = elf_section_data(elf_image_named_section(image, ".rodata", &header));
    if (!data || !data->d_buf)
        return places;
    const char *start = data->d_buf;
    for (const char *next = start; (next = memmem(next, start + data->d_size - next, name, strlen(name) + 1)); next++)
        *table_slot(&places, arena, &(uint64_t){header.sh_addr + (next - start)}, sizeof(uint64_t)) = data;
    return places;
}

uint64_t sites_listed_function(const struct managed_sites *sites, const char *name, uint64_t distance)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table texts = find_text(sites->image, name, &arena);
    uint64_t step = distance / sizeof(uint64_t);
    uint64_t found = 0;
    VECTOR_EACH(segment, elf_image_segments(sites->image)) {
        if (!segment->writable || !texts.count)
            continue;
        struct data_words words = read_words(sites->image, segment, &arena);
        for (uint64_t index = 0; index + step < words.count; index++) {
            if (!table_find(&texts, &words.items[index], sizeof(uint64_t)))
                continue;
            uint64_t function = words.items[index + step];
            const struct segment *code = elf_image_segment_at(sites->image, function);
            if (code && code->executable && found && found != function)
                return 0;
            found = code && code->executable ? function : found;
        }
    }
    return found;
}

const struct elf_symbol *sites_function_around(const struct managed_sites *sites, uint64_t address)
{
    const struct elf_symbol *named = elf_symbol_surely_at(sites->image, address);
    if (named)
        return named;
    VECTOR_EACH(function, unnamed_functions_of(sites->image))
        if (address - function->address < function->size)
            return function;
    return NULL;
}

static bool names_address(const struct managed_sites *sites, const struct frame_range *code, uint64_t address)
{
    struct named_addresses named =
        named_addresses_in(sites->image, (struct code_range){code->start, code->end}, sites->arena);
    VECTOR_EACH(each, &named)
        if (each->address == address)
            return true;
    return false;
}

uint64_t sites_owner_of(const struct managed_sites *sites, uint64_t address)
{
    const struct frame_range *code = frame_range_at(sites->image, address);
    if (!code)
        return 0;
    VECTOR_EACH(other, frame_ranges_of(sites->image))
        if (other->next_start == code->start &&
            cold_part_follows(sites->image, (struct code_range){other->start, other->end},
                              (struct code_range){code->start, code->end}))
            return other->start;
    return code->start;
}

/* Only code is decoded that has four bytes with the text's address, or with the distance from their end to it. */
uint64_t sites_function_with_text(const struct managed_sites *sites, const char *text)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table texts = find_text(sites->image, text, &arena);
    GElf_Shdr header;
    Elf_Data *code = elf_section_data(elf_image_named_section(sites->image, ".text", &header));
    if (texts.count != 1 || !code || !code->d_buf)
        return 0;
    uint64_t address = 0;
    uint64_t found = 0;
    size_t candidates = 0;
    memcpy(&address, table_next(&texts, &(size_t){0}, &(void *){NULL}), sizeof address);
    for (size_t end = sizeof(int32_t); end <= code->d_size; end++) {
        int32_t number = 0;
        memcpy(&number, (const char *)code->d_buf + end - sizeof number, sizeof number);
        if (header.sh_addr + end + number != address && (uint64_t)number != address)
            continue;
        const struct frame_range *range = frame_range_at(sites->image, header.sh_addr + end - 1);
        uint64_t function = range && names_address(sites, range, address) ? sites_owner_of(sites, range->start) : found;
        if (++candidates > MOST_CANDIDATES || (found && function != found))
            return 0;
        found = function;
    }
    return found;
}
