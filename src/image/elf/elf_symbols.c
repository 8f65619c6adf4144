#include "image/elf/elf_symbols.h"

#include "base/order.h"
#include "base/table.h"
#include "base/text.h"
#include "image/elf/demangle.h"
#include "image/go/go_table.h"

#include <stdlib.h>
#include <string.h>

enum {
    VERSION_HIDDEN = 0x8000,
    NESTING_SEARCHED = 16, /* how many symbols back one that encloses others is looked for */
};

struct symbol_table {
    struct elf_symbols symbols;
    struct table demangled;
    struct arena *arena;
};

static bool is_cold_name(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    return suffix && (suffix[5] == '\0' || suffix[5] == '.');
}

static bool classify(const GElf_Sym *entry, const char *name, enum elf_symbol_kind *kind)
{
    switch (GELF_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
        *kind = is_cold_name(name) ? ELF_SYMBOL_COLD_PART : ELF_SYMBOL_FUNCTION;
        return true;
    case STT_GNU_IFUNC:
        *kind = ELF_SYMBOL_INDIRECT;
        return true;
    case STT_OBJECT:
        *kind = ELF_SYMBOL_VARIABLE;
        return true;
    default:
        return false;
    }
}

static uint8_t rank_binding(unsigned binding)
{
    return binding == STB_LOCAL ? 2 : binding == STB_WEAK;
}

static uint64_t room_in_section(Elf *elf, const GElf_Sym *entry)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(elf, entry->st_shndx), &header) || entry->st_value - header.sh_addr > header.sh_size)
        return 0;
    return header.sh_addr + header.sh_size - entry->st_value;
}

/* .symtab spells versions out: name@OLD and name@@CURRENT. */
static void strip_version(struct elf_symbol *symbol, struct arena *arena)
{
    const char *mark = strchr(symbol->name + 1, '@');
    if (!mark)
        return;
    symbol->is_superseded = mark[1] != '@';
    symbol->name = arena_copy(arena, symbol->name, mark - symbol->name);
}

static Elf_Data *section_data(struct elf_image *image, uint32_t type, GElf_Shdr *header)
{
    return elf_section_data(elf_image_next_section(image, NULL, type, header));
}

static void read_section(struct elf_image *image, uint32_t type, struct arena *arena, struct elf_symbols *out)
{
    Elf *elf = elf_image_handle(image);
    GElf_Shdr header;
    Elf_Data *versions = type == SHT_DYNSYM ? section_data(image, SHT_GNU_versym, &header) : NULL;
    Elf_Data *data = section_data(image, type, &header);
    out->is_damaged |= !data && elf_image_next_section(image, NULL, type, &header);
    if (data)
        elf_section_data(elf_getscn(elf, header.sh_link)); /* the names */
    GElf_Sym entry;
    for (int index = 0; data && gelf_getsym(data, index, &entry); index++) {
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS || entry.st_value > INT64_MAX)
            continue;
        struct elf_symbol symbol = {.name = elf_strptr(elf, header.sh_link, entry.st_name),
                                    .address = entry.st_value,
                                    .size = smaller(entry.st_size, INT64_MAX),
                                    .binding = rank_binding(GELF_ST_BIND(entry.st_info)),
                                    .is_hidden = GELF_ST_VISIBILITY(entry.st_other) == STV_HIDDEN};
        out->is_damaged |= !symbol.name;
        if (!symbol.name || !*symbol.name || !classify(&entry, symbol.name, &symbol.kind))
            continue;
        GElf_Versym version = 0;
        symbol.is_superseded = versions && gelf_getversym(versions, index, &version) && (version & VERSION_HIDDEN);
        strip_version(&symbol, arena);
        symbol.size_is_guess = !symbol.size && symbol.kind != ELF_SYMBOL_VARIABLE;
        if (symbol.size_is_guess)
            symbol.size = smaller(room_in_section(elf, &entry), INT64_MAX);
        VECTOR_PUSH(arena, out, symbol);
    }
}

int elf_symbol_compare_names(const struct elf_symbol *first, const struct elf_symbol *second)
{
    int order = (first->binding == ELF_BINDING_MADE_UP) - (second->binding == ELF_BINDING_MADE_UP);
    if (!order)
        order = compare_numbers(strspn(first->name, "_"), strspn(second->name, "_"));
    if (!order)
        order = first->is_superseded - second->is_superseded;
    if (!order)
        order = first->binding - second->binding;
    if (!order)
        order = compare_numbers(strlen(first->name), strlen(second->name));
    return order ? order : strcmp(first->name, second->name);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct elf_symbol *first = left;
    const struct elf_symbol *second = right;
    int order = compare_numbers(first->address, second->address);
    return order ? order : elf_symbol_compare_names(first, second);
}

/* Code without a size takes an alias's, or else ends where the next symbol starts. */
static void settle_sizes(struct elf_symbols *symbols)
{
    for (size_t first = 0, next = 0; first < symbols->count; first = next) {
        uint64_t address = symbols->items[first].address;
        uint64_t stated = 0;
        for (; next < symbols->count && symbols->items[next].address == address; next++)
            if (!symbols->items[next].size_is_guess)
                stated = larger(stated, symbols->items[next].size);
        uint64_t room = next < symbols->count ? symbols->items[next].address - address : UINT64_MAX;
        for (struct elf_symbol *symbol = &symbols->items[first]; symbol < symbols->items + next; symbol++) {
            if (symbol->size_is_guess) {
                symbol->size = stated ? stated : smaller(symbol->size, room);
                symbol->size_is_guess = !stated;
            }
        }
    }
}

static size_t count_entries(struct elf_image *image, uint32_t type)
{
    GElf_Shdr header;
    const Elf_Data *data = section_data(image, type, &header);
    return data ? data->d_size / sizeof(Elf64_Sym) : 0;
}

/* Moves the symbols to where there is room for more. */
static void make_room(struct symbol_table *table, size_t more)
{
    struct elf_symbols *symbols = &table->symbols;
    symbols->capacity = symbols->count + more;
    struct elf_symbol *items = ARENA_ARRAY(table->arena, struct elf_symbol, symbols->capacity);
    if (symbols->count)
        memcpy(items, symbols->items, symbols->count * sizeof *items);
    symbols->items = items;
}

/* Go's table names the functions, so that stripping changes no name. The linker's name, such as one with .abi0 or with
 * a generic function's shapes, is a second one, but not for a wrapper: it may be that of what is wrapped. */
static bool may_be_second_name(const struct go_function *function, const char *name)
{
    return !string_equals(name, function->name) && !string_ends_with(function->name, GO_WRAPPER_SUFFIX);
}

/* For the symbols from `first` on. */
static void yield_to_go(struct elf_image *image, struct elf_symbols *symbols, size_t first)
{
    if (!go_functions_of(image)->count)
        return;
    size_t kept = first;
    for (size_t index = first; index < symbols->count; index++) {
        struct elf_symbol symbol = symbols->items[index];
        const struct go_function *function = go_function_at(image, symbol.address);
        bool is_marker = symbol.size_is_guess && (function || string_equals(symbol.name, "runtime.etext"));
        if (is_marker || (function && !may_be_second_name(function, symbol.name)))
            continue;
        symbol.is_superseded |= function != NULL;
        symbols->items[kept++] = symbol;
    }
    symbols->count = kept;
}

static void add_go_functions(struct elf_image *image, struct arena *arena, struct elf_symbols *symbols)
{
    VECTOR_EACH(function, go_functions_of(image)) {
        if (function->is_foreign && string_starts_with(function->name, "go:")) /* it only marks a place */
            continue;
        struct elf_symbol symbol = {function->name, function->entry, function->end - function->entry};
        VECTOR_PUSH(arena, symbols, symbol);
        symbol.name = function->full_name;
        symbol.is_superseded = true;
        if (symbols->is_stripped && may_be_second_name(function, symbol.name))
            VECTOR_PUSH(arena, symbols, symbol);
    }
}

static void put_in_order(struct elf_symbols *symbols)
{
    SORT_BY(symbols->items, symbols->count, address, compare_symbols);
    settle_sizes(symbols);
}

/* Section headers come last in a file, so they are the first thing that truncation takes. */
static bool has_lost_sections(const struct elf_image *image)
{
    Elf *elf = elf_image_handle(image);
    GElf_Shdr header;
    return elf64_getehdr(elf)->e_shoff && !gelf_getshdr(elf_nextscn(elf, NULL), &header);
}

static void *read_symbols(struct elf_image *image, struct arena *arena)
{
    struct symbol_table *table = ARENA_NEW(arena, struct symbol_table);
    struct elf_symbols *symbols = &table->symbols;
    table->arena = arena;
    symbols->is_damaged = has_lost_sections(image);
    make_room(table, count_entries(image, SHT_SYMTAB) + count_entries(image, SHT_DYNSYM));
    read_section(image, SHT_SYMTAB, arena, symbols);
    symbols->is_stripped = symbols->count == 0;
    read_section(image, SHT_DYNSYM, arena, symbols);
    yield_to_go(image, symbols, 0);
    add_go_functions(image, arena, symbols);
    put_in_order(symbols);
    return table;
}

static struct symbol_table *table_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_symbols};
    return elf_image_table(image, &kind);
}

const struct elf_symbols *elf_symbols_of(struct elf_image *image)
{
    return &table_of(image)->symbols;
}

void elf_symbols_add(struct elf_image *image, struct elf_image *other)
{
    struct symbol_table *table = table_of(image);
    struct elf_symbols *symbols = &table->symbols;
    size_t known = symbols->count;
    make_room(table, count_entries(other, SHT_SYMTAB));
    read_section(other, SHT_SYMTAB, table->arena, symbols);
    symbols->is_damaged |= has_lost_sections(other);
    symbols->is_stripped &= symbols->count == known;
    yield_to_go(image, symbols, known);
    put_in_order(symbols);
}

/* A dot in a Rust name is part of it, or starts a number that means nothing. */
static const char *compiler_suffix(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot && dot[1] != '.' && !strchr(name, '$') && !string_starts_with(dot, ".llvm.") ? dot : "";
}

const char *elf_symbol_demangled(struct elf_image *image, const struct elf_symbol *symbol)
{
    if (symbol->name[0] != '_' || (symbol->name[1] != 'Z' && symbol->name[1] != 'R'))
        return symbol->name;
    struct symbol_table *table = table_of(image);
    const char **slot = (const char **)table_slot(&table->demangled, table->arena, &symbol->name, sizeof symbol->name);
    if (!*slot) {
        *slot = demangle_name(table->arena, symbol->name);
        if (*slot != symbol->name && *compiler_suffix(symbol->name))
            *slot = arena_format(table->arena, "%s%s", *slot, compiler_suffix(symbol->name));
    }
    return *slot;
}

const struct elf_symbol *elf_symbol_at(struct elf_image *image, uint64_t address)
{
    const struct elf_symbols *symbols = elf_symbols_of(image);
    size_t low = COUNT_UP_TO(symbols->items, symbols->count, address, address);

    const struct elf_symbol *best = NULL;
    for (size_t back = 1; back <= low; back++) {
        const struct elf_symbol *symbol = &symbols->items[low - back];
        if (best ? symbol->address != best->address : back > NESTING_SEARCHED)
            break;
        if (address - symbol->address < larger(symbol->size, 1))
            best = symbol;
    }
    return best;
}

const struct elf_symbol *elf_symbol_surely_at(struct elf_image *image, uint64_t address)
{
    const struct elf_symbol *symbol = elf_symbol_at(image, address);
    return symbol && symbol->size_is_guess && symbol->address != address ? NULL : symbol;
}

/* Each process that has the file asks for the same few names. */
struct asked_names {
    struct table symbols; /* to the table itself, for a name that no symbol has */
    uint64_t *starts;     /* of each symbol's name, which are quicker to search than the names */
    size_t count;
    struct arena *arena;
};

static void *start_asked_names(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    return arena_copy(arena, &(struct asked_names){.arena = arena}, sizeof(struct asked_names));
}

static uint64_t start_of_name(const char *name)
{
    uint64_t start = 0;
    memcpy(&start, name, strnlen(name, sizeof start));
    return start;
}

const struct elf_symbol *elf_symbol_named(struct elf_image *image, const char *name)
{
    static const struct elf_table kind = {start_asked_names};
    struct asked_names *asked = elf_image_table(image, &kind);
    void **slot = table_slot(&asked->symbols, asked->arena, name, strlen(name));
    if (*slot)
        return *slot == asked ? NULL : *slot;
    const struct elf_symbols *symbols = elf_symbols_of(image);
    if (asked->count != symbols->count) {
        asked->starts = ARENA_ARRAY(asked->arena, uint64_t, symbols->count);
        for (asked->count = 0; asked->count < symbols->count; asked->count++)
            asked->starts[asked->count] = start_of_name(symbols->items[asked->count].name);
    }
    const struct elf_symbol *best = NULL;
    uint64_t start = start_of_name(name);
    for (size_t index = 0; index < symbols->count; index++) {
        const struct elf_symbol *symbol = &symbols->items[index];
        if (asked->starts[index] == start && string_equals(symbol->name, name) &&
            (!best || elf_symbol_compare_names(symbol, best) < 0))
            best = symbol;
    }
    *slot = best ? (void *)best : asked;
    return best;
}

bool elf_symbols_import_any(struct elf_image *image, const char *const *names)
{
    GElf_Shdr header;
    GElf_Sym entry;
    Elf_Data *data = section_data(image, SHT_DYNSYM, &header);
    for (int index = 0; data && gelf_getsym(data, index, &entry); index++) {
        const char *name =
            entry.st_shndx == SHN_UNDEF ? elf_strptr(elf_image_handle(image), header.sh_link, entry.st_name) : NULL;
        for (const char *const *each = names; name && *each; each++)
            if (string_equals(name, *each))
                return true;
    }
    return false;
}
