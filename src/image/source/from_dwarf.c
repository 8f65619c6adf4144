/* Fills a source_function from DWARF. */
#include "image/source/source_function.h"

#include "base/text.h"
#include "image/dwarf/die.h"

#include <dwarf.h>
#include <stdlib.h>

enum { DEEPEST_NESTING = 256 };

struct reading {
    struct source_function *function;
    struct debug_file *debug;
    Dwarf_Die skeleton;
    Dwarf_Files *files; /* or NULL */
    struct arena *arena;
};

static int compare_ranges(const void *first, const void *second)
{
    return compare_numbers(((const struct code_range *)first)->start, ((const struct code_range *)second)->start);
}

static struct code_ranges read_ranges(Dwarf_Die *entry, struct arena *arena)
{
    struct code_ranges ranges = {0};
    struct code_range range;
    Dwarf_Addr base = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &range.start, &range.end)) > 0;)
        if (range.start && range.start < range.end)
            VECTOR_PUSH(arena, &ranges, range);
    if (ranges.count)
        qsort(ranges.items, ranges.count, sizeof *ranges.items, compare_ranges);
    return ranges;
}

static int inherited_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) == 0 ? (int)number : 0;
}

static const char *file_numbered(const struct reading *reading, uint64_t number)
{
    return dwarf_filesrc(reading->files, number, NULL, NULL);
}

/* The declaration may be in another unit, which numbers its own files. */
static const char *declared_file(const struct reading *reading, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute) && attribute.cu == entry->cu)
        return file_numbered(reading, inherited_number(entry, DW_AT_decl_file));
    return dwarf_decl_file(entry);
}

static struct source_scope make_scope(const struct reading *reading, Dwarf_Die *entry, unsigned depth)
{
    struct function_name name = dwarf_function_name(reading->debug, entry);
    struct source_scope scope = {
        name.written,
        name.linked,
        .depth = depth,
        .ranges = read_ranges(entry, reading->arena),
        .declared = {declared_file(reading, entry), inherited_number(entry, DW_AT_decl_line),
                     inherited_number(entry, DW_AT_decl_column)},
        .called = {depth ? file_numbered(reading, die_number(entry, DW_AT_call_file)) : NULL,
                   (int)die_number(entry, DW_AT_call_line), (int)die_number(entry, DW_AT_call_column)},
        .has_entry = true,
        .entry = *entry,
    };
    Dwarf_Attribute attribute;
    if (dwarf_formaddr(dwarf_attr(entry, DW_AT_entry_pc, &attribute), &scope.stated_entry) != 0)
        scope.stated_entry = 0;
    return scope;
}

/* The call that gcc makes up has the position of the function itself. */
static bool is_part_of(const struct source_scope *scope, const struct source_scope *parent)
{
    return string_equals(scope->name, parent->name) &&
           (!scope->called.line ||
            (scope->called.line == scope->declared.line && scope->called.column == scope->declared.column));
}

static void add_copies(struct reading *reading, Dwarf_Die *parent, size_t holder, int nesting)
{
    __auto_type scopes = &reading->function->scopes;
    Dwarf_Die child;
    for (int end = nesting > DEEPEST_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block)
            add_copies(reading, &child, holder, nesting + 1);
        if (dwarf_tag(&child) != DW_TAG_inlined_subroutine)
            continue;
        size_t index = scopes->count;
        struct source_scope scope = make_scope(reading, &child, scopes->items[holder].depth + 1);
        scope.is_part = is_part_of(&scope, &scopes->items[holder]);
        VECTOR_PUSH(reading->arena, scopes, scope);
        add_copies(reading, &child, index, nesting + 1);
        scopes->items[index].inner_count = scopes->count - 1 - index;
    }
}

static uint64_t address_of_line(Dwarf_Lines *lines, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(lines, index), &address);
    return address;
}

static void add_rows(struct reading *reading, Dwarf_Lines *lines, size_t count, struct code_range range)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address_of_line(lines, middle) < range.start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && address_of_line(lines, low) < range.end; low++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, low);
        struct source_row row = {address_of_line(lines, low), {dwarf_linesrc(line, NULL, NULL)}};
        bool is_end = true;
        dwarf_lineendsequence(line, &is_end);
        dwarf_lineno(line, &row.position.line);
        dwarf_linecol(line, &row.position.column);
        dwarf_linebeginstatement(line, &row.is_statement);
        dwarf_lineprologueend(line, &row.ends_prologue);
        if (!is_end)
            VECTOR_PUSH(reading->arena, &reading->function->rows, row);
    }
}

static bool marks_statements(const struct source_function *function, Dwarf_Die unit)
{
    Dwarf_Attribute attribute;
    if (!string_starts_with(dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute)) ?: "", "GNU"))
        return false;
    VECTOR_EACH(row, &function->rows)
        if (!row->is_statement && row > function->rows.items && row[-1].address == row->address)
            return true;
    return false;
}

void source_function_from_dwarf(struct source_function *function, const struct dwarf_function *described,
                                struct debug_file *debug, struct arena *arena)
{
    struct reading reading = {function, debug, described->unit->skeleton, .arena = arena};
    Dwarf_Die entry = described->entry;
    if (dwarf_getsrcfiles(&reading.skeleton, &reading.files, NULL) != 0)
        reading.files = NULL;
    VECTOR_PUSH(arena, &function->scopes, make_scope(&reading, &entry, 0));
    add_copies(&reading, &entry, 0, 0);
    function->scopes.items->inner_count = function->scopes.count - 1;

    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    if (dwarf_getsrclines(&reading.skeleton, &lines, &count) == 0)
        VECTOR_EACH(range, &function->scopes.items->ranges)
            add_rows(&reading, lines, count, *range);
    function->marks_statements = marks_statements(function, described->unit->entry);
}
