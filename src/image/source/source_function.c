#include "image/source/source_function.h"

#include "base/text.h"
#include "image/dwarf/source_lines.h"

#include <string.h>

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool source_same_file(const char *first, const char *second)
{
    return first && second && (first == second || string_equals(last_part(first), last_part(second)));
}

const struct source_scope *source_scope_at(const struct source_function *function, uint64_t address)
{
    const struct source_scope *found = function->scopes.items;
    for (const struct source_scope *inner = found + 1; source_scope_holds(found, inner);) {
        bool has_it = code_ranges_hold(&inner->ranges, address);
        found = has_it ? inner : found;
        inner += has_it ? 1 : 1 + inner->inner_count;
    }
    return found;
}

size_t source_row_from(const struct source_function *function, uint64_t address)
{
    return address ? COUNT_UP_TO(function->rows.items, function->rows.count, address, address - 1) : 0;
}

const struct source_row *source_row_at(const struct source_function *function, uint64_t address)
{
    size_t count = source_row_from(function, address + 1);
    return count ? &function->rows.items[count - 1] : NULL;
}

/* gcc does not mark the place, and starts a second row there. */
uint64_t source_prologue_end(const struct source_function *function)
{
    const struct source_row *second = NULL;
    for (size_t index = source_row_from(function, function->address); index < function->rows.count; index++) {
        const struct source_row *row = &function->rows.items[index];
        if (row->ends_prologue)
            return row->address;
        second = second ?: row->address > function->address && row->is_statement ? row : NULL;
    }
    return second && !function->marks_statements ? second->address : function->graph.function.entry.address;
}

bool source_scope_entry(const struct source_scope *scope, struct elf_image *image, struct debug_file *debug,
                        Dwarf_Die *out)
{
    *out = scope->entry;
    if (scope->has_entry || !scope->ranges.count)
        return scope->has_entry;
    const struct source_frames *frames = source_frames_at(image, debug, scope->ranges.items->start);
    if (frames->count <= scope->depth)
        return false;
    const struct source_frame *frame = &frames->items[frames->count - 1 - scope->depth];
    *out = frame->scope;
    return frame->has_scope && (!scope->parent || frame[1].line == scope->called.line);
}
