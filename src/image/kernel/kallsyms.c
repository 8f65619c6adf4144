#include "image/kernel/kallsyms.h"

#include "base/order.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The list has no sizes. A symbol reaches to the next, and the last of a module this far at most. */
enum { LAST_SYMBOL_REACH = 64 * 1024 };

/* There are over 100,000, so names are offsets into one block. */
struct entry {
    uint64_t address;
    uint32_t name;
    uint32_t module : 30;
    uint32_t is_global : 1;
    uint32_t is_code : 1;
};

struct kallsyms {
    struct entry *entries;
    size_t count, capacity;
    struct text names; /* the first is "vmlinux" */
    size_t own_names;  /* their length before those of modules */
    bool is_sorted;
};

static uint32_t keep_name(struct kallsyms *symbols, const char *name)
{
    uint32_t offset = symbols->names.length;
    text_append(&symbols->names, name, strlen(name) + 1);
    return offset;
}

static const char *name_at(const struct kallsyms *symbols, uint32_t offset)
{
    return symbols->names.bytes + offset;
}

struct kallsyms *kallsyms_create(void)
{
    struct kallsyms *symbols = memory_allocate(1, sizeof *symbols);
    keep_name(symbols, "vmlinux");
    symbols->own_names = symbols->names.length;
    return symbols;
}

void kallsyms_add(struct kallsyms *symbols, const char *module, const char *name, char type, uint64_t address)
{
    uint32_t owner = module && symbols->count ? symbols->entries[symbols->count - 1].module : 0;
    if (module && (!owner || !string_equals(module, name_at(symbols, owner))))
        owner = keep_name(symbols, module);
    if (symbols->count == symbols->capacity) {
        symbols->capacity = larger(2 * symbols->capacity, 1024);
        symbols->entries = memory_resize(symbols->entries, symbols->capacity, sizeof *symbols->entries);
    }
    symbols->entries[symbols->count++] = (struct entry){
        address, keep_name(symbols, name), owner, isupper((unsigned char)type) != 0, type && strchr("tTwW", type)};
    if (!module)
        symbols->own_names = symbols->names.length;
    symbols->is_sorted = false;
}

void kallsyms_drop_modules(struct kallsyms *symbols)
{
    size_t kept = 0;
    for (size_t index = 0; index < symbols->count; index++)
        if (!symbols->entries[index].module)
            symbols->entries[kept++] = symbols->entries[index];
    symbols->count = kept;
    text_truncate(&symbols->names, symbols->own_names);
}

void kallsyms_clean_name(char *name)
{
    for (; *name; name++)
        if (*name < ' ' || *name > '~')
            *name = '?';
}

/* ADDRESS TYPE NAME, and perhaps [MODULE]. */
static void read_line(struct kallsyms *symbols, char *line)
{
    char *rest = NULL;
    uint64_t address = strtoull(line, &rest, 16);
    const char *type = strtok_r(NULL, " ", &rest);
    const char *name = strtok_r(NULL, " \t\n", &rest);
    if (name && address)
        kallsyms_add(symbols, strtok_r(NULL, " \t\n[]", &rest), name, *type, address);
}

struct error *kallsyms_read(const char *path, struct kallsyms **out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_system(errno, "cannot open the kernel's symbols in %s", path);
    struct kallsyms *symbols = kallsyms_create();
    SCOPED(memory_release) char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        read_line(symbols, line);

    struct error *error = ferror(file) ? error_system(errno, "cannot read %s", path) : NULL;
    (void)fclose(file);
    if (!error && !symbols->count) {
        error = error_new("%s hides the kernel's addresses; run as root, with kernel.kptr_restrict below 2", path);
        error->number = EPERM;
    }
    if (error)
        kallsyms_destroy(symbols);
    else
        *out = symbols;
    return error;
}

void kallsyms_destroy(struct kallsyms *symbols)
{
    if (!symbols)
        return;
    free(symbols->entries);
    text_free(&symbols->names);
    free(symbols);
}

bool kallsyms_find(const struct kallsyms *symbols, const char *module, const char *name, uint64_t *address)
{
    bool found = false;
    for (const struct entry *entry = symbols->entries; entry < symbols->entries + symbols->count; entry++) {
        if (strcmp(name_at(symbols, entry->name), name) != 0 ||
            (module && !string_equals(name_at(symbols, entry->module), module)))
            continue;
        if (!found || entry->is_global)
            *address = entry->address;
        found = true;
        if (entry->is_global)
            break;
    }
    return found;
}

bool kallsyms_at(const struct kallsyms *symbols, size_t index, struct kernel_symbol *out)
{
    if (index >= symbols->count)
        return false;
    const struct entry *entry = &symbols->entries[index];
    *out = (struct kernel_symbol){entry->address, name_at(symbols, entry->module), name_at(symbols, entry->name),
                                  entry->is_code};
    return true;
}

uint64_t kallsyms_extent(const struct kallsyms *symbols, uint64_t address)
{
    uint64_t extent = 0;
    for (const struct entry *entry = symbols->entries; entry < symbols->entries + symbols->count; entry++)
        if (entry->address > address && (!extent || entry->address - address < extent))
            extent = entry->address - address;
    return extent;
}

/* Of the names for one address the best comes last, which is where a search ends. */
static int compare_entries(const void *left, const void *right, void *symbols)
{
    const struct entry *first = left;
    const struct entry *second = right;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    int order = !*name_at(symbols, second->name) - !*name_at(symbols, first->name);
    if (!order)
        order = (int)strspn(name_at(symbols, second->name), "_") - (int)strspn(name_at(symbols, first->name), "_");
    if (!order)
        order = first->is_global - second->is_global;
    return order ? order : (first->name < second->name) - (first->name > second->name);
}

static void sort_entries(struct kallsyms *symbols)
{
    if (!symbols->is_sorted)
        qsort_r(symbols->entries, symbols->count, sizeof *symbols->entries, compare_entries, symbols);
    symbols->is_sorted = true;
}

struct symbol_bounds kallsyms_bounds(struct kallsyms *symbols, bool (*is_chosen)(const char *name), struct arena *arena)
{
    sort_entries(symbols);
    struct symbol_bounds bounds = {0};
    for (size_t first = 0, next = 0; first < symbols->count; first = next) {
        uint64_t address = symbols->entries[first].address;
        bool is_inside = false;
        for (; next < symbols->count && symbols->entries[next].address == address; next++)
            is_inside |= is_chosen(name_at(symbols, symbols->entries[next].name));
        if (is_inside != bounds.count % 2)
            VECTOR_PUSH(arena, &bounds, address);
    }
    return bounds;
}

struct symbolic_address kallsyms_symbolize(struct kallsyms *symbols, uint64_t address)
{
    sort_entries(symbols);
    size_t low = COUNT_UP_TO(symbols->entries, symbols->count, address, address);
    /* Per-CPU variables are listed by their small offsets, which are no addresses. */
    const struct entry *entry = low ? &symbols->entries[low - 1] : NULL;
    if (!entry || entry->address <= INT64_MAX || !*name_at(symbols, entry->name))
        return (struct symbolic_address){.offset = address};
    const char *module = name_at(symbols, entry->module);
    bool is_last = low == symbols->count || !string_equals(module, name_at(symbols, entry[1].module));
    if (is_last && address - entry->address >= LAST_SYMBOL_REACH)
        return (struct symbolic_address){.offset = address};
    return (struct symbolic_address){module, name_at(symbols, entry->name), address - entry->address};
}
