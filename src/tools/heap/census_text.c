#include "tools/heap/census_text.h"

#include "tools/heap/wording.h"

enum { MOST_HOLDERS_SHOWN = 3, SMALLEST_HOLDER_SHARE = 10 };

static const char *amount_words(struct census_amount amount, bool has_sign, struct arena *arena)
{
    return arena_format(arena, "%s bytes in %s object%s", heap_number(amount.bytes, has_sign).text,
                        heap_number(amount.count, has_sign).text, heap_plural(amount.count));
}

static void add_limits(const struct census *census, struct text *out)
{
    heap_add_gaps(out, &census->gaps);
    VECTOR_EACH(note, &census->notes)
        heap_add_line(out, "Note: %s", *note);
}

static void add_roots(const struct census *census, struct text *out)
{
    VECTOR_EACH(root, &census->roots) {
        const struct census_holder *holder = &root->holder;
        text_add(out, root == census->roots.items ? "\n" : "");
        heap_add_line(out, "%3s is held by %s: %s %s%s%s", heap_percent(root->bytes, census->reachable.bytes).text,
                      holder->root, heap_number(holder->amount.count, false).text, root->type,
                      *holder->chain ? ", through " : "", holder->chain);
    }
}

static void add_row(const struct census_type *type, const char *retained, struct text *out)
{
    heap_add_line(out, "%12s %15s %15s %12s  %s", heap_number(type->reachable.count, false).text,
                  heap_number(type->reachable.bytes, false).text, retained,
                  heap_number(type->garbage.count, false).text, type->name);
}

/* Where roots or references may be missing, what was not reached need not be garbage. */
void census_text(const struct census *census, const char *subject, size_t most_types, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    bool is_partial = census->gaps.count;
    heap_add_line(out, "%s of %s, %s", is_partial ? "Part of the heap" : "Heap", subject, census->runtime);
    heap_add_line(out, "Reachable: %s%s", is_partial ? "at least " : "",
                  amount_words(census->reachable, false, &arena));
    heap_add_line(out, "%s: %s", is_partial ? "Not reached" : "Garbage, not yet collected",
                  amount_words(census->garbage, false, &arena));
    add_limits(census, out);
    add_roots(census, out);
    text_format(out, "\n%12s %15s %15s %12s  TYPE\n", "COUNT", "OWN BYTES", "RETAINED",
                is_partial ? "UNREACHED" : "GARBAGE");
    size_t shown = smaller(most_types ?: SIZE_MAX, census->types.count);
    struct census_type rest = {arena_format(&arena, "(%zu more)", census->types.count - shown)};
    VECTOR_EACH(type, &census->types) {
        if (type < census->types.items + shown) {
            add_row(type, heap_number(type->retained, false).text, out);
        } else {
            rest.reachable.count += type->reachable.count;
            rest.reachable.bytes += type->reachable.bytes;
            rest.garbage.count += type->garbage.count;
        }
    }
    if (shown < census->types.count)
        add_row(&rest, "", out);
}

static void add_grown_type(const struct census_type *type, struct arena *arena, struct text *out)
{
    text_add(out, "\n");
    heap_add_line(out, "%s: %s, retaining %s", type->name, amount_words(type->reachable, true, arena),
                  heap_number(type->retained, true).text);
    for (size_t index = 0; index < smaller(type->holders.count, MOST_HOLDERS_SHOWN); index++) {
        const struct census_holder *holder = &type->holders.items[index];
        if (!index || holder->amount.bytes >= type->reachable.bytes / SMALLEST_HOLDER_SHARE)
            heap_add_line(out, "    %s bytes%s held by %s%s%s", heap_number(holder->amount.bytes, true).text,
                          holder->is_at_least ? " or more" : "", holder->root, *holder->chain ? ", through " : "",
                          holder->chain);
    }
}

void census_growth_text(const struct census *growth, const char *subject, size_t most_types, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    if (growth->problem) {
        heap_add_line(out, "The %s heap of %s was not read: %s", growth->runtime, subject, growth->problem);
        heap_add_line(out, "A leak of its objects would not show below, where the figures are of native memory alone.");
        return;
    }
    heap_add_line(out, "Growth of the %s heap of %s from %.1f s to %.1f s: %s", growth->runtime, subject,
                  (double)growth->since / 1000, (double)growth->time / 1000,
                  amount_words(growth->reachable, true, &arena));
    add_limits(growth, out);
    struct census_amount rest = {0};
    size_t shown = 0;
    VECTOR_EACH(type, &growth->types) {
        if (type->reachable.bytes > 0 && (!most_types || shown < most_types)) {
            add_grown_type(type, &arena, out);
            shown++;
        } else {
            rest.count += type->reachable.count;
            rest.bytes += type->reachable.bytes;
        }
    }
    if (shown < growth->types.count)
        text_format(out, "\n%s of the other types (%zu)\n", amount_words(rest, true, &arena),
                    growth->types.count - shown);
}
