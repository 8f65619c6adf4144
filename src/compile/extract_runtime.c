/* A build tool. Turns the runtime's BPF objects into the C tables of code.h, so that a trace starts without parsing
 * anything.
 *
 *     extract_runtime LAYER-FILE.o... > runtime_functions.c */
#include "compile/back_edges.h"

#include <bpf/btf.h>
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <libgen.h>
#include <linux/bpf.h>
#include <search.h>
#include <stdbool.h>
#include <stdint.h>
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

/* The distinct initializers of one table. */
struct pool {
    char *items[UINT16_MAX + 1];
    size_t count;
};

static struct pool instruction_pool, symbol_pool;

/* The index of `item`, which is added if it is new. No item of one pool looks like one of the other. */
static size_t pool_index(struct pool *pool, char *item)
{
    const ENTRY *known = hsearch((ENTRY){.key = item}, FIND);
    if (known)
        return (char **)known->data - pool->items;
    if (pool->count == sizeof pool->items / sizeof *pool->items)
        errx(1, "the runtime has too many distinct instructions or symbols for an index of 16 bits");
    char **added = &pool->items[pool->count];
    if (!(*added = strdup(item)) || !hsearch((ENTRY){*added, added}, ENTER))
        err(1, "cannot keep %s", item);
    return pool->count++;
}

static void print_pool(const char *declaration, const struct pool *pool)
{
    printf("%s[] = {\n", declaration);
    for (size_t index = 0; index < pool->count; index++)
        printf("    %s,\n", pool->items[index]);
    printf("};\n");
}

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

/* Each function has a section of its own, and a static one is referred to by that. Its name is made unique.
 * The result lasts until the next call. */
static char *quoted_name(const struct object *object, GElf_Sym symbol)
{
    static char name[256];
    for (size_t index = 0; symbol.st_shndx && GELF_ST_TYPE(symbol.st_info) != STT_FUNC; index++) {
        if (index == object->symbol_count)
            errx(1, "%s: the runtime can have no data of its own", object->path);
        GElf_Sym other = symbol_at(object, index);
        if (other.st_shndx == symbol.st_shndx && GELF_ST_TYPE(other.st_info) == STT_FUNC)
            symbol = other;
    }
    if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL)
        snprintf(name, sizeof name, "\"%s_%d\"", name_of(object, symbol), object->number);
    else
        snprintf(name, sizeof name, "\"%s\"", name_of(object, symbol));
    return name;
}

enum { MOST_INSTRUCTIONS = INT16_MAX };

/* Returns how many there are. `places` gets the index that each of the object's has among them. */
static size_t print_instructions(const struct object *object, GElf_Sym function, size_t *places)
{
    static struct bpf_insn instructions[2 * MOST_INSTRUCTIONS];
    const Elf_Data *data = elf_getdata(elf_getscn(object->elf, function.st_shndx), NULL);
    if (data->d_size / sizeof *instructions > MOST_INSTRUCTIONS)
        errx(1, "%s: %s is too long", object->path, name_of(object, function));
    size_t count = back_edges_make_jumps(data->d_buf, data->d_size / sizeof *instructions, instructions, places);
    for (const struct bpf_insn *each = instructions; each < instructions + count; each++) {
        char item[64];
        snprintf(item, sizeof item, "{%u, %u, %u, %d, %d}", each->code, each->dst_reg, each->src_reg, each->off,
                 each->imm);
        printf("%zu, ", pool_index(&instruction_pool, item));
    }
    return count;
}

/* Returns how many there are. */
static size_t print_relocations(const struct object *object, GElf_Sym function, const size_t *places)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(object, SHT_REL, function.st_shndx, &header);
    GElf_Rel relocation;
    int count = 0;
    for (; section && gelf_getrel(elf_getdata(section, NULL), count, &relocation); count++)
        printf("%zu, %zu, ", places[relocation.r_offset / sizeof(struct bpf_insn)],
               pool_index(&symbol_pool, quoted_name(object, symbol_at(object, GELF_R_SYM(relocation.r_info)))));
    return count;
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
    printf("    {.name = %s", quoted_name(object, function));
    printf(", .layer = \"%.*s\", .is_static = %d, .is_per_table = %d, .is_cold = %d,\n", (int)strcspn(layer, "-"),
           layer, GELF_ST_BIND(function.st_info) == STB_LOCAL, object->is_per_table, is_cold(object, function));
    print_parameters(object, name_of(object, function));
    printf("     .packed = (const uint16_t[]){");
    static size_t places[MOST_INSTRUCTIONS];
    size_t instructions = print_instructions(object, function, places);
    size_t relocations = print_relocations(object, function, places);
    printf("},\n     .instruction_count = %zu, .relocation_count = %zu},\n", instructions, relocations);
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
    if (!hcreate((size_t)4 * UINT16_MAX))
        err(1, "cannot make a table");
    printf("#include \"compile/code.h\"\n\nconst struct code runtime_functions[] = {\n");
    for (int index = 1; index < count; index++)
        print_object(paths[index], index);
    printf("};\nconst size_t runtime_function_count = COUNT_OF(runtime_functions);\n");
    print_pool("const struct bpf_insn runtime_instructions", &instruction_pool);
    print_pool("const char *const runtime_symbols", &symbol_pool);
    return fflush(stdout) != 0;
}
