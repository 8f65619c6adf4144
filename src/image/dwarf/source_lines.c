#include "image/dwarf/source_lines.h"
#include "image/code/symbol_extent.h"

#include "base/table.h"
#include "base/text.h"
#include "image/dwarf/die.h"
#include "image/dwarf/units.h"
#include "image/elf/demangle.h"
#include "image/elf/elf_symbols.h"
#include "image/go/go_source.h"

#include <dwarf.h>
#include <string.h>

enum { DEEPEST_NESTING = 128 };

struct extent {
    uint64_t start, end;
    Dwarf_Die entry;
};

struct extents {
    VECTOR_OF(struct extent);
};

struct source {
    struct table by_address;
    struct table functions_by_unit;
    struct arena *arena;
};

static void add_extents(struct arena *arena, Dwarf_Die *entry, struct extents *out)
{
    Dwarf_Addr base = 0;
    struct extent extent = {.entry = *entry};
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &extent.start, &extent.end)) > 0;)
        if (extent.start) /* code that the linker dropped is left at 0 */
            VECTOR_PUSH(arena, out, extent);
}

/* Gives the last that covers the address, since an assembler lists a function's aliases in order and debuggers take
 * that one. */
static bool find_extent(const struct extents *extents, uint64_t address, Dwarf_Die *out)
{
    for (size_t index = extents->count; index-- > 0;) {
        if (address >= extents->items[index].start && address < extents->items[index].end) {
            *out = extents->items[index].entry;
            return true;
        }
    }
    return false;
}

/* A function can be anywhere: a lambda's is in a class in another function, whose code does not enclose it. */
static void gather_functions(struct arena *arena, Dwarf_Die *parent, int depth, struct extents *out)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_extents(arena, &child, out);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            gather_functions(arena, &child, depth + 1, out);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static bool find_function(struct source *source, Dwarf_Die *unit, uint64_t address, Dwarf_Die *out)
{
    void **slot = table_slot(&source->functions_by_unit, source->arena, &unit->addr, sizeof unit->addr);
    if (!*slot) {
        *slot = ARENA_NEW(source->arena, struct extents);
        gather_functions(source->arena, unit, 0, *slot);
    }
    return find_extent(*slot, address, out);
}

static bool find_inlined(Dwarf_Die *parent, uint64_t address, int depth, Dwarf_Die *out)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *out = child;
            return true;
        }
        if (tag == DW_TAG_lexical_block && find_inlined(&child, address, depth + 1, out))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *string_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *function_name(struct arena *arena, Dwarf_Die *scope)
{
    const char *linked =
        string_attribute(scope, DW_AT_linkage_name) ?: string_attribute(scope, DW_AT_MIPS_linkage_name);
    const char *demangled = linked ? demangle_name(arena, linked) : NULL;
    return demangled != linked ? demangled : string_attribute(scope, DW_AT_name);
}

static const char *full_path(struct arena *arena, Dwarf_Die *unit, const char *file)
{
    const char *directory = string_attribute(unit, DW_AT_comp_dir);
    return file && *file != '/' && directory && *directory == '/' ? arena_format(arena, "%s/%s", directory, file)
                                                                  : file;
}

/* Several rows can share an address. The last one that starts a statement is the one that debuggers show. */
static Dwarf_Line *find_line(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Lines *lines = NULL;
    size_t low = 0;
    size_t high = 0;
    Dwarf_Line *last = dwarf_getsrc_die(unit, address);
    Dwarf_Addr start = 0;
    if (!last || dwarf_lineaddr(last, &start) != 0 || dwarf_getsrclines(unit, &lines, &high) != 0)
        return NULL;
    Dwarf_Addr at = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (dwarf_lineaddr(dwarf_onesrcline(lines, middle), &at) == 0 && at <= start)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0) {
        Dwarf_Line *line = dwarf_onesrcline(lines, low);
        bool is_statement = false;
        bool is_end = false;
        if (dwarf_lineaddr(line, &at) != 0 || at != start || dwarf_lineendsequence(line, &is_end) != 0 || is_end ||
            dwarf_linesrc(line, NULL, NULL) != dwarf_linesrc(last, NULL, NULL))
            break;
        if (dwarf_linebeginstatement(line, &is_statement) == 0 && is_statement)
            return line;
    }
    return last;
}

/* Leaves the frames outermost first. */
static void read_frames(struct source *source, struct dwarf_unit whole, uint64_t address, struct source_frames *out)
{
    Dwarf_Die *unit = &whole.skeleton;
    struct arena *arena = source->arena;
    Dwarf_Files *files = NULL;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0)
        files = NULL;
    struct source_frame frame = {0};
    frame.has_scope = find_function(source, &whole.entry, address, &frame.scope);
    for (Dwarf_Die inner; frame.has_scope; frame.scope = inner) {
        frame.function = function_name(arena, &frame.scope);
        if (out->count == DEEPEST_NESTING || !find_inlined(&frame.scope, address, 0, &inner))
            break;
        frame.file = full_path(arena, unit, dwarf_filesrc(files, die_number(&inner, DW_AT_call_file), 0, 0));
        frame.line = (int)die_number(&inner, DW_AT_call_line);
        VECTOR_PUSH(arena, out, frame);
    }
    Dwarf_Line *line = find_line(unit, address);
    frame.file = line && dwarf_lineno(line, &frame.line) == 0 ? full_path(arena, unit, dwarf_linesrc(line, 0, 0)) : 0;
    VECTOR_PUSH(arena, out, frame);
}

/* The symbol is the name that callers use: pthread_mutex_lock, where DWARF has ___pthread_mutex_lock. But a suffix
 * such as .cold or .isra.0 means nothing to the reader, so DWARF's name is kept then. */
static void name_by_symbol(struct arena *arena, const struct elf_symbol *symbol, struct source_frame *frame)
{
    const char *name = symbol && symbol->kind != ELF_SYMBOL_VARIABLE ? demangle_name(arena, symbol->name) : NULL;
    if (name && (!frame->function || name != symbol->name || !strchr(name, '.')))
        frame->function = name;
}

/* Go's table is what its own tracebacks go by, and is the same with and without DWARF. That adds only the scopes. Both
 * lists end with the outermost frame. */
static void prefer_go_frames(struct elf_image *image, uint64_t address, struct arena *arena,
                             struct source_frames *frames)
{
    const struct go_function *function = go_function_at(image, address);
    if (!function || function->is_foreign)
        return;
    struct go_frames own = go_frames_at(function, address, arena);
    struct source_frames merged = {ARENA_ARRAY(arena, struct source_frame, own.count), own.count, own.count};
    for (size_t index = 0; index < own.count; index++) {
        struct source_frame *frame = &merged.items[index];
        if (own.count == frames->count || index == own.count - 1)
            *frame = frames->items[frames->count - own.count + index];
        frame->function = own.items[index].function;
        frame->file = own.items[index].file;
        frame->line = own.items[index].line;
    }
    *frames = merged;
}

static void *begin_source(struct elf_image *image, struct arena *arena)
{
    (void)image;
    struct source *source = ARENA_NEW(arena, struct source);
    source->arena = arena;
    return source;
}

const struct source_frames *source_frames_at(struct elf_image *image, struct debug_file *debug, uint64_t address)
{
    static const struct elf_table kind = {begin_source};
    struct source *source = elf_image_table(image, &kind);
    struct source_frames *frames = table_find(&source->by_address, &address, sizeof address);
    if (frames)
        return frames;
    frames = ARENA_NEW(source->arena, struct source_frames);
    *table_slot(&source->by_address, source->arena, &address, sizeof address) = frames;

    const struct dwarf_unit *unit = dwarf_unit_at(debug, address, &frames->problem);
    if (unit)
        read_frames(source, *unit, address, frames);
    else
        VECTOR_PUSH(source->arena, frames, (struct source_frame){0});
    frames->problem = frames->problem ?: debug->problem;
    const struct elf_symbol *symbol = symbol_reaching(image, address);
    if (!symbol && !frames->items[0].function && debug->image)
        symbol = elf_symbol_at(debug->image, address);
    name_by_symbol(source->arena, symbol, &frames->items[0]);

    for (size_t first = 0, last = frames->count - 1; first < last; first++, last--) {
        struct source_frame swapped = frames->items[first];
        frames->items[first] = frames->items[last];
        frames->items[last] = swapped;
    }
    prefer_go_frames(image, address, source->arena, frames);
    return frames;
}
