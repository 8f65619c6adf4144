#include "image/elf/imports.h"

#include "base/table.h"
#include "base/text.h"

/* A variable that starts out pointing at a symbol is no import, since the program may change it. */
static bool is_in_offset_table(struct elf_image *image, uint64_t address)
{
    static const char *const names[] = {".got", ".got.plt"};
    GElf_Shdr header;
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (elf_image_named_section(image, names[index], &header) && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

static void read_section(struct elf_image *image, Elf_Data *relocations, Elf_Scn *symbol_section, struct arena *arena,
                         struct table *out)
{
    GElf_Shdr header;
    Elf_Data *symbols = elf_section_data(symbol_section);
    if (!relocations || !symbols || !gelf_getshdr(symbol_section, &header) || header.sh_type != SHT_DYNSYM)
        return;
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int index = 0; gelf_getrela(relocations, index, &entry); index++)
        if (GELF_R_SYM(entry.r_info) && gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
            *table_slot(out, arena, &entry.r_offset, sizeof entry.r_offset) =
                elf_strptr(elf_image_handle(image), header.sh_link, symbol.st_name);
}

static void *read_imports(struct elf_image *image, struct arena *arena)
{
    struct table *names = ARENA_NEW(arena, struct table);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_image_next_section(image, section, SHT_RELA, &header));)
        read_section(image, elf_section_data(section), elf_getscn(elf_image_handle(image), header.sh_link), arena,
                     names);
    return names;
}

static const struct elf_table kind = {read_imports};

bool imports_include(struct elf_image *image, const char *wanted)
{
    void *name = NULL;
    for (size_t position = 0; table_next(elf_image_table(image, &kind), &position, &name);)
        if (name && string_equals(name, wanted))
            return true;
    return false;
}

const char *import_at(struct elf_image *image, uint64_t slot)
{
    const char *name = table_find(elf_image_table(image, &kind), &slot, sizeof slot);
    return name && is_in_offset_table(image, slot) ? name : NULL;
}
