/* Fills a source_function from Go's table. */
#include "image/go/go_source.h"
#include "image/source/source_function.h"

enum { DEEPEST_NESTING = 256 };

/* For each copy, and last for the function itself: the first within it, and the next beside it. 0 is none. */
struct family {
    size_t first_inner, next;
};

static void add_copies(struct source_function *function, const struct go_inlined_copies *copies,
                       const struct family *families, size_t first, unsigned depth, struct arena *arena)
{
    for (size_t each = first; each && depth < DEEPEST_NESTING; each = families[each - 1].next) {
        const struct go_inlined_copy *copy = &copies->items[each - 1];
        size_t index = function->scopes.count;
        VECTOR_PUSH(arena, &function->scopes,
                    (struct source_scope){copy->name, .depth = depth, .ranges = copy->ranges,
                                          .called = {copy->call_file, copy->call_line}});
        add_copies(function, copies, families, families[each - 1].first_inner, depth + 1, arena);
        function->scopes.items[index].inner_count = function->scopes.count - 1 - index;
    }
}

void source_function_from_go(struct source_function *function, const struct go_function *described, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct go_inlined_copies copies = go_copies_in(described, arena);
    struct family *families = ARENA_ARRAY(&temporary, struct family, copies.count + 1);
    for (size_t index = copies.count; index-- > 0;) {
        int32_t caller = copies.items[index].caller_index;
        struct family *outer = &families[caller < 0 ? copies.count : (size_t)caller];
        families[index].next = outer->first_inner;
        outer->first_inner = index + 1;
    }
    struct source_scope whole = {described->name, .inner_count = copies.count};
    VECTOR_PUSH(arena, &whole.ranges, (struct code_range){described->entry, described->end});
    VECTOR_PUSH(arena, &function->scopes, whole);
    add_copies(function, &copies, families, families[copies.count].first_inner, 1, arena);
    function->scopes.items->inner_count = function->scopes.count - 1;

    function->is_go = true;
    struct go_line_runs runs = go_line_runs_of(described, &temporary);
    VECTOR_EACH(run, &runs)
        VECTOR_PUSH(arena, &function->rows, (struct source_row){run->range.start, {run->file, run->line}, true});
}
