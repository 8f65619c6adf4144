/* Writes the object file for a provider definition, for fathom -G. */
#include "providers/definition/definition.h"

#include "machine/elf_abi.h"

#include <elf.h>
#include <string.h>

enum { NO_SECTION, SEMAPHORES, STACK_NOTE, PROPERTY_NOTE, SYMBOLS, NAMES, SECTION_COUNT };
enum { ALIGNMENT = 8 };

struct object {
    struct text *file;
    struct text names;
    Elf64_Shdr sections[SECTION_COUNT];
};

/* One object without these notes would make the program's stack executable, and turn off its control-flow protection.
 */
static const struct {
    Elf64_Nhdr header;
    char owner[4];
    uint32_t property, size, features, padding;
} property_note = {{4, 16, NT_GNU_PROPERTY_TYPE_0}, "GNU", ELF_PROPERTY_OF_PROTECTION, 4, ELF_ALL_PROTECTIONS};

static uint32_t add_name(struct object *object, const char *name)
{
    uint32_t offset = object->names.length;
    text_append(&object->names, name, strlen(name) + 1);
    return offset;
}

static void align_file(struct text *file)
{
    text_repeat(file, 0, align_up(file->length, ALIGNMENT) - file->length);
}

static void add_contents(struct object *object, int section, const void *bytes, size_t size)
{
    align_file(object->file);
    object->sections[section].sh_offset = object->file->length;
    object->sections[section].sh_size = size;
    object->sections[section].sh_addralign = ALIGNMENT;
    text_append(object->file, bytes, size);
}

/* They are weak, since a build may make an object from one definition for each of its libraries. */
static void add_semaphores(struct object *object, const struct defined_probes *probes)
{
    SCOPED(text_free) struct text counters = {0};
    SCOPED(text_free) struct text symbols = {0};
    text_repeat(&symbols, 0, sizeof(Elf64_Sym));
    VECTOR_EACH(probe, probes) {
        Elf64_Sym symbol = {.st_name = add_name(object, probe->semaphore),
                            .st_info = ELF64_ST_INFO(STB_WEAK, STT_OBJECT),
                            .st_other = STV_HIDDEN,
                            .st_shndx = SEMAPHORES,
                            .st_value = counters.length,
                            .st_size = sizeof(uint16_t)};
        text_append(&symbols, &symbol, sizeof symbol);
        text_repeat(&counters, 0, sizeof(uint16_t));
    }
    add_contents(object, SEMAPHORES, text_string(&counters), counters.length);
    add_contents(object, SYMBOLS, symbols.bytes, symbols.length);
}

void definition_write_object(const struct defined_probes *probes, struct text *out)
{
    static const char *const names[] = {"", ".probes", ".note.GNU-stack", ".note.gnu.property", ".symtab", ".strtab"};
    SCOPED(text_free) struct text file = {0};
    struct object object = {
        &file, .sections = {
                   [SEMAPHORES] = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE},
                   [STACK_NOTE] = {.sh_type = SHT_PROGBITS},
                   [PROPERTY_NOTE] = {.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC},
                   [SYMBOLS] = {.sh_type = SHT_SYMTAB, .sh_link = NAMES, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)},
                   [NAMES] = {.sh_type = SHT_STRTAB},
               }};
    for (size_t index = 0; index < SECTION_COUNT; index++)
        object.sections[index].sh_name = add_name(&object, names[index]);

    text_repeat(&file, 0, sizeof(Elf64_Ehdr));
    add_semaphores(&object, probes);
    add_contents(&object, STACK_NOTE, "", 0);
    add_contents(&object, PROPERTY_NOTE, &property_note, sizeof property_note);
    add_contents(&object, NAMES, object.names.bytes, object.names.length);
    text_free(&object.names);
    align_file(&file);

    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_REL,
                         .e_machine = ELF_MACHINE,
                         .e_version = EV_CURRENT,
                         .e_shoff = file.length,
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = SECTION_COUNT,
                         .e_shstrndx = NAMES};
    memcpy(file.bytes, &header, sizeof header);
    text_append(out, file.bytes, file.length);
    text_append(out, object.sections, sizeof object.sections);
}
