/* A build tool. Turns the runtime's BPF objects into the C tables of code.h, so that a trace starts without parsing
 * anything.
 *
 *     extract_runtime LAYER-FILE.o... > runtime_functions.c */
#include <bpf/btf.h>
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <libgen.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct object {
    const char *path;
    int number;
    Elf *elf;
    struct btf *types;
    Elf_Data *symbols;
    size_t symbol_count, names;
    bool is_per_table;
};

static GElf_Sym symbol_at(const struct object *object, size_t index)
{
    GElf_Sym symbol;
    if (!gelf_getsym(object->symbols, (int)index, &symbol))
        errx(1, "%s: %s", object->path, elf_errmsg(-1));
    return symbol;
}

static const char *name_of(const struct object *object, GElf_Sym symbol)
{
    return elf_strptr(object->elf, object->names, symbol.st_name);
}

static Elf_Scn *find_section(const struct object *object, unsigned type, size_t applies_to, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(object->elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type == type && (!applies_to || header->sh_info == applies_to))
            break;
    return section;
}

/* Each function has a section of its own, and a static one is referred to by that. Its name is made unique. */
static void print_name(const struct object *object, GElf_Sym symbol)
{
    for (size_t index = 0; symbol.st_shndx && GELF_ST_TYPE(symbol.st_info) != STT_FUNC; index++) {
        if (index == object->symbol_count)
            errx(1, "%s: the runtime can have no data of its own", object->path);
        GElf_Sym other = symbol_at(object, index);
        if (other.st_shndx == symbol.st_shndx && GELF_ST_TYPE(other.st_info) == STT_FUNC)
            symbol = other;
    }
    if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL)
        printf("\"%s_%d\"", name_of(object, symbol), object->number);
    else
        printf("\"%s\"", name_of(object, symbol));
}

static void print_instructions(const struct object *object, GElf_Sym function)
{
    const Elf_Data *data = elf_getdata(elf_getscn(object->elf, function.st_shndx), NULL);
    const struct bpf_insn *instructions = data->d_buf;
    printf("     .instruction_count = %zu,\n     .instructions = (const struct bpf_insn[]){",
           data->d_size / sizeof *instructions);
    for (const struct bpf_insn *each = instructions; each < instructions + data->d_size / sizeof *each; each++)
        printf("{%u, %u, %u, %d, %d}, ", each->code, each->dst_reg, each->src_reg, each->off, each->imm);
    printf("},\n");
}

static void print_relocations(const struct object *object, GElf_Sym function)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(object, SHT_REL, function.st_shndx, &header);
    if (!section)
        return;
    printf("     .relocation_count = %lu,\n     .relocations = (const struct relocation[]){",
           header.sh_size / header.sh_entsize);
    GElf_Rel relocation;
    for (int index = 0; gelf_getrel(elf_getdata(section, NULL), index, &relocation); index++) {
        printf("{%lu, 0, ", relocation.r_offset / sizeof(struct bpf_insn));
        print_name(object, symbol_at(object, GELF_R_SYM(relocation.r_info)));
        printf("}, ");
    }
    printf("},\n");
}

static void print_parameters(const struct object *object, const char *name)
{
    int id = btf__find_by_name_kind(object->types, name, BTF_KIND_FUNC);
    if (id < 0)
        errx(1, "%s: no type for %s", object->path, name);
    const struct btf_type *prototype = btf__type_by_id(object->types, btf__type_by_id(object->types, id)->type);
    int context = -1;
    for (int index = 0; index < btf_vlen(prototype); index++)
        if (btf_is_ptr(btf__type_by_id(object->types, btf_params(prototype)[index].type)))
            context = index;
    printf("     .parameter_count = %u, .context_parameter = %d,\n", btf_vlen(prototype), context);
}

/* clang names the section of a function that is declared cold so. */
static bool is_cold(const struct object *object, GElf_Sym function)
{
    GElf_Shdr header;
    size_t names = 0;
    if (!gelf_getshdr(elf_getscn(object->elf, function.st_shndx), &header) || elf_getshdrstrndx(object->elf, &names))
        errx(1, "%s: %s", object->path, elf_errmsg(-1));
    return strstr(elf_strptr(object->elf, names, header.sh_name), ".unlikely.");
}

static void print_function(const struct object *object, GElf_Sym function, const char *layer)
{
    printf("    {.name = ");
    print_name(object, function);
    printf(", .layer = \"%.*s\", .is_static = %d, .is_per_table = %d, .is_cold = %d,\n", (int)strcspn(layer, "-"),
           layer, GELF_ST_BIND(function.st_info) == STB_LOCAL, object->is_per_table, is_cold(object, function));
    print_parameters(object, name_of(object, function));
    print_instructions(object, function);
    print_relocations(object, function);
    printf("    },\n");
}

static void print_object(char *path, int number)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        err(1, "%s", path);
    struct object object = {.path = path, .number = number, .elf = elf_begin(descriptor, ELF_C_READ, NULL)};
    object.types = btf__parse_elf(path, NULL);
    GElf_Shdr header;
    Elf_Scn *symbols = find_section(&object, SHT_SYMTAB, 0, &header);
    if (!symbols || !object.types)
        errx(1, "%s: not a BPF object with types", path);
    object.symbols = elf_getdata(symbols, NULL);
    object.symbol_count = header.sh_size / header.sh_entsize;
    object.names = header.sh_link;

    for (size_t index = 0; index < object.symbol_count; index++) {
        const char *name = name_of(&object, symbol_at(&object, index));
        object.is_per_table |=
            strcmp(name, "rt_table") == 0 || strcmp(name, "rt_slots") == 0 || strstr(name, "slots__") == name;
    }
    for (size_t index = 0; index < object.symbol_count; index++)
        if (GELF_ST_TYPE(symbol_at(&object, index).st_info) == STT_FUNC)
            print_function(&object, symbol_at(&object, index), basename(path));
    btf__free(object.types);
    elf_end(object.elf);
    close(descriptor);
}

int main(int count, char **paths)
{
    elf_version(EV_CURRENT);
    printf("#include \"compile/code.h\"\n\nconst struct code runtime_functions[] = {\n");
    for (int index = 1; index < count; index++)
        print_object(paths[index], index);
    printf("};\nconst size_t runtime_function_count = COUNT_OF(runtime_functions);\n");
    return fflush(stdout) != 0;
}
