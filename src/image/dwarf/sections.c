#include "image/dwarf/sections.h"

#include "base/file.h"
#include "machine/elf_abi.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAMES(name)                                                                                                    \
    {                                                                                                                  \
        name, name ".dwo"                                                                                              \
    }
static const char *const names[DWARF_SECTIONS][2] = {
    [SECTION_INFO] = NAMES("info"),
    [SECTION_TYPES] = NAMES("types"),
    [SECTION_ABBREV] = NAMES("abbrev"),
    [SECTION_STR] = NAMES("str"),
    [SECTION_STR_OFFSETS] = NAMES("str_offsets"),
    [SECTION_LOC] = NAMES("loc"),
    [SECTION_LOCLISTS] = NAMES("loclists"),
    [SECTION_RNGLISTS] = NAMES("rnglists"),
    [SECTION_ADDR] = NAMES("addr"),
    [SECTION_ARANGES] = NAMES("aranges"),
    [SECTION_LINE] = NAMES("line"),
    [SECTION_LINE_STR] = NAMES("line_str"),
    [SECTION_RANGES] = NAMES("ranges"),
    [SECTION_FRAME] = NAMES("frame"),
};

static const char copy_name[] = "a copy in memory";

/* Section 0 is never used, and section 1 has the names. */
enum { NAME_SECTION = 1, FIRST_SECTION = 2, NAME_SIZE = 24 };

/* All of the file that comes before the contents of its sections. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[FIRST_SECTION + DWARF_SECTIONS];
    char names[FIRST_SECTION + DWARF_SECTIONS][NAME_SIZE];
};

const char *dwarf_section_name(enum dwarf_section section, bool is_split)
{
    return names[section][is_split];
}

/* .debug_line.dwo is left out. It has only the files of type units, which libdw would take for those of the code. */
struct error *dwarf_sections_read(const struct elf_image *image, bool is_split, struct arena *arena,
                                  struct dwarf_sections *out)
{
    *out = (struct dwarf_sections){0};
    for (int section = 0; section < (is_split ? SPLIT_SECTIONS : UNIT_SECTIONS); section++)
        TRY(debug_section_read(image, names[section][is_split], arena, &out->of[section]));
    return NULL;
}

/* Every section is empty, which libdw takes for absent. */
static void fill_headers(struct headers *headers, bool is_split)
{
    *headers = (struct headers){{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct headers, sections),
        .e_ehsize = sizeof headers->file,
        .e_shentsize = sizeof *headers->sections,
        .e_shnum = COUNT_OF(headers->sections),
        .e_shstrndx = NAME_SECTION,
    }};
    headers->sections[NAME_SECTION] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct headers, names), .sh_size = sizeof headers->names};
    for (unsigned section = 0, index = FIRST_SECTION; section < DWARF_SECTIONS; section++, index++) {
        snprintf(headers->names[index], NAME_SIZE, ".debug_%s", names[section][is_split]);
        headers->sections[index] = (Elf64_Shdr){index * NAME_SIZE, SHT_PROGBITS, .sh_addralign = 1};
    }
}

struct error *dwarf_sections_begin(const struct dwarf_sections *sections, struct arena *arena, Dwarf **out)
{
    struct headers *headers = ARENA_NEW(arena, struct headers);
    fill_headers(headers, false);
    Elf *elf = elf_memory((char *)headers, sizeof *headers);
    for (int section = 0; section < DWARF_SECTIONS; section++) {
        /* Which of the two libdw asks for depends on its version. */
        Elf_Scn *empty = elf_getscn(elf, FIRST_SECTION + section);
        Elf_Data *cooked = elf_getdata(empty, NULL);
        Elf_Data *raw = elf_rawdata(empty, NULL);
        if (!cooked || !raw)
            memory_exhausted();
        cooked->d_buf = raw->d_buf = sections->of[section].bytes;
        cooked->d_size = raw->d_size = sections->of[section].size;
    }
    *out = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!*out) {
        elf_end(elf);
        return error_new("libdw finds no units, lines or frames in it");
    }
    /* By default libdw exits with its own message. */
    dwarf_new_oom_handler(*out, (Dwarf_OOM)memory_exhausted);
    return NULL;
}

void dwarf_sections_end(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    dwarf_end(dwarf);
    elf_end(elf);
}

/* libdw counts on a NUL after the last string, so the file ends in one. */
struct error *split_copy_make(const struct dwarf_sections *sections, struct split_copy *out)
{
    struct headers headers;
    fill_headers(&headers, true);
    uint64_t offset = sizeof headers;
    for (int section = 0; section < SPLIT_SECTIONS; section++) {
        headers.sections[FIRST_SECTION + section].sh_offset = offset;
        offset += headers.sections[FIRST_SECTION + section].sh_size = sections->of[section].size;
    }
    SCOPED(descriptor_close) int descriptor = memfd_create("dwo", MFD_CLOEXEC);
    if (descriptor < 0)
        return error_system(errno, "cannot make %s", copy_name);
    TRY(file_write(descriptor, copy_name, &headers, sizeof headers));
    for (int section = 0; section < SPLIT_SECTIONS; section++)
        TRY(file_write(descriptor, copy_name, sections->of[section].bytes, sections->of[section].size));
    TRY(file_write(descriptor, copy_name, "", 1));
    const Elf64_Shdr *lists = &headers.sections[FIRST_SECTION + SECTION_RNGLISTS];
    *out = (struct split_copy){descriptor, lists->sh_offset, lists->sh_size};
    descriptor = -1;
    return NULL;
}

struct error *split_copy_add_range_list(struct split_copy *copy, const void *list, size_t size)
{
    _Static_assert(SECTION_RNGLISTS == SPLIT_SECTIONS - 1, "only the last section can grow");
    uint64_t total = copy->lists_size + size;
    if (pwrite(copy->descriptor, list, size, (off_t)(copy->lists_offset + copy->lists_size)) != (ssize_t)size ||
        pwrite(copy->descriptor, &total, sizeof total,
               offsetof(struct headers, sections[FIRST_SECTION + SECTION_RNGLISTS].sh_size)) != sizeof total)
        return error_system(errno, "cannot write %s", copy_name);
    copy->lists_size = total;
    return NULL;
}
