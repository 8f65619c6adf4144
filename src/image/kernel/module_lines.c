#include "image/kernel/module_lines.h"

#include "base/table.h"
#include "base/text.h"
#include "image/dwarf/die.h"
#include "image/dwarf/sections.h"
#include "machine/elf_abi.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_SCOPE = 128 };

struct module_lines {
    Dwarf *dwarf;
    struct {
        VECTOR_OF(Dwarf_Die);
    } units;
    struct arena arena;
};

struct linker {
    const struct elf_image *image;
    Elf_Data *symbols;
    uint64_t *starts; /* of each section */
    size_t section_count;
};

/* A section that is not in memory, such as that of a finished init function, gets an address that no code has. */
static void place_sections(struct linker *linker, size_t names, struct function_finder finder)
{
    Elf *elf = elf_image_handle(linker->image);
    GElf_Shdr header;
    for (size_t section = 0; section < linker->section_count; section++)
        if (gelf_getshdr(elf_getscn(elf, section), &header) && header.sh_flags & SHF_ALLOC)
            linker->starts[section] = section << 32;
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(linker->symbols, index, &symbol); index++) {
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= linker->section_count ||
            linker->starts[symbol.st_shndx] > INT64_MAX)
            continue;
        uint64_t address = finder.find(finder.context, name);
        if (address)
            linker->starts[symbol.st_shndx] = address - symbol.st_value;
    }
}

static void relocate(const struct linker *linker, const char *name, const struct section_bytes *section)
{
    GElf_Shdr header;
    Elf_Data *relocations = elf_section_data(elf_image_named_section(linker->image, name, &header));
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int index = 0; gelf_getrela(relocations, index, &relocation); index++) {
        uint64_t kind = GELF_R_TYPE(relocation.r_info);
        size_t size = kind == ELF_RELOCATION_64_BITS ? 8 : kind == ELF_RELOCATION_32_BITS ? 4 : 0;
        if (!size || section->size < size || relocation.r_offset > section->size - size ||
            !gelf_getsym(linker->symbols, GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        uint64_t start = symbol.st_shndx < linker->section_count ? linker->starts[symbol.st_shndx] : 0;
        uint64_t value = start + symbol.st_value + relocation.r_addend;
        memcpy(section->bytes + relocation.r_offset, &value, size);
    }
}

static struct error *link_dwarf(const struct elf_image *image, struct function_finder finder,
                                struct module_lines *lines)
{
    GElf_Shdr header;
    struct linker linker = {image, elf_section_data(elf_image_next_section(image, NULL, SHT_SYMTAB, &header))};
    if (!linker.symbols || elf_getshdrnum(elf_image_handle(image), &linker.section_count) != 0)
        return error_new("it has no symbols");
    linker.starts = ARENA_ARRAY(&lines->arena, uint64_t, linker.section_count);
    place_sections(&linker, header.sh_link, finder);

    struct dwarf_sections sections;
    TRY(dwarf_sections_read(image, false, &lines->arena, &sections));
    for (int section = 0; section < UNIT_SECTIONS; section++)
        relocate(&linker, arena_format(&lines->arena, ".rela.debug_%s", dwarf_section_name(section, false)),
                 &sections.of[section]);
    return dwarf_sections_begin(&sections, &lines->arena, &lines->dwarf);
}

struct error *module_lines_open(const struct elf_image *image, struct function_finder finder, struct module_lines **out)
{
    *out = NULL;
    if (!debug_section_exists(image, "line"))
        return NULL;
    struct module_lines *lines = memory_allocate(1, sizeof *lines);
    struct error *error = link_dwarf(image, finder, lines);
    if (error) {
        module_lines_close(lines);
        return error;
    }
    Dwarf_Die unit;
    size_t header = 0;
    for (Dwarf_Off offset = 0, next = 0; dwarf_nextcu(lines->dwarf, offset, &next, &header, NULL, NULL, NULL) == 0;
         offset = next)
        if (dwarf_offdie(lines->dwarf, offset + header, &unit))
            VECTOR_PUSH(&lines->arena, &lines->units, unit);
    *out = lines;
    return NULL;
}

void module_lines_close(struct module_lines *lines)
{
    if (!lines)
        return;
    if (lines->dwarf)
        dwarf_sections_end(lines->dwarf);
    arena_free(&lines->arena);
    free(lines);
}

struct row {
    Dwarf_Addr address;
    const char *file;
    int line;
    bool is_statement, ends_sequence;
};

static bool row_at(Dwarf_Die *unit, size_t index, struct row *out)
{
    Dwarf_Lines *rows = NULL;
    size_t count = 0;
    Dwarf_Line *row = dwarf_getsrclines(unit, &rows, &count) == 0 ? dwarf_onesrcline(rows, index) : NULL;
    if (!row)
        return false;
    dwarf_lineaddr(row, &out->address);
    dwarf_lineno(row, &out->line);
    dwarf_linebeginstatement(row, &out->is_statement);
    dwarf_lineendsequence(row, &out->ends_sequence);
    out->file = dwarf_linesrc(row, NULL, NULL) ?: "?";
    return true;
}

static const char *whole_path(Dwarf_Die *unit, const char *file, struct arena *arena)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return folder && *file != '/' ? arena_format(arena, "%s/%s", folder, file) : file;
}

static const char *file_of(Dwarf_Die *unit, Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Files *files = NULL;
    size_t count = 0;
    dwarf_getsrcfiles(unit, &files, &count);
    return dwarf_filesrc(files, die_number(entry, attribute), NULL, NULL) ?: "?";
}

/* Leaves the innermost function or copy with the file that defines it, and returns its offset. */
static Dwarf_Off add_functions(Dwarf_Die *unit, uint64_t address, struct arena *arena, struct source_position *out)
{
    Dwarf_Die scope = *unit;
    Dwarf_Off innermost = 0;
    for (unsigned depth = 0; depth < DEEPEST_SCOPE && dwarf_child(&scope, &scope) == 0; depth++) {
        while (dwarf_haspc(&scope, address) != 1)
            if (dwarf_siblingof(&scope, &scope) != 0)
                return innermost;
        if (dwarf_tag(&scope) != DW_TAG_subprogram && dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        if (out->count) {
            out->items[out->count - 1].file = whole_path(unit, file_of(unit, &scope, DW_AT_call_file), arena);
            out->items[out->count - 1].line = (int)die_number(&scope, DW_AT_call_line);
        }
        Dwarf_Die declaration = die_declaration(&scope);
        VECTOR_PUSH(arena, out,
                    (struct source_place){dwarf_diename(&scope) ?: "?", file_of(unit, &declaration, DW_AT_decl_file)});
        innermost = dwarf_dieoffset(&scope);
    }
    return innermost;
}

/* An address may have several rows, some of them left by inlined code that has no instruction there. The best is in the
 * function's own file, starts a statement, and comes last. */
static unsigned merit_of(const struct row *row, const char *own_file)
{
    return row->ends_sequence ? 0 : 1 + row->is_statement + 2 * (!own_file || string_equals(row->file, own_file));
}

static struct source_position position_in(Dwarf_Die *unit, uint64_t address, struct arena *arena)
{
    struct source_position position = {0};
    add_functions(unit, address, arena, &position);
    if (!position.count) /* as in assembly */
        VECTOR_PUSH(arena, &position, (struct source_place){"?"});
    struct source_place *innermost = &position.items[position.count - 1];
    struct row best = {.ends_sequence = true};
    struct row row;
    for (size_t index = 0; row_at(unit, index, &row) && row.address <= address; index++)
        if (row.address != best.address || merit_of(&row, innermost->file) >= merit_of(&best, innermost->file))
            best = row;
    if (best.ends_sequence)
        return (struct source_position){0};
    position.starts_statement =
        best.address == address && best.is_statement && (!innermost->file || string_equals(best.file, innermost->file));
    innermost->file = whole_path(unit, best.file, arena);
    innermost->line = best.line;
    return position;
}

struct source_position module_lines_at(struct module_lines *lines, uint64_t address, struct arena *arena)
{
    VECTOR_EACH(unit, &lines->units)
        if (dwarf_haspc(unit, address) == 1)
            return position_in(unit, address, arena);
    return (struct source_position){0};
}

static bool is_path_of(const char *path, const char *file)
{
    return string_equals(path, file) || (string_ends_with(path, file) && path[strlen(path) - strlen(file) - 1] == '/');
}

void module_lines_find(struct module_lines *lines, const char *file, int line, struct arena *arena,
                       struct line_addresses *out)
{
    struct table copies = {0};
    struct row row;
    VECTOR_EACH(unit, &lines->units) {
        for (size_t index = 0; row_at(unit, index, &row); index++) {
            if (row.line != line || !row.is_statement || row.ends_sequence || row.address <= INT64_MAX ||
                !is_path_of(whole_path(unit, row.file, arena), file))
                continue;
            Dwarf_Off copy = add_functions(unit, row.address, arena, &(struct source_position){0});
            void **seen = table_slot(&copies, arena, &copy, sizeof copy);
            if (!*seen)
                VECTOR_PUSH(arena, out, row.address);
            *seen = out;
        }
    }
}
