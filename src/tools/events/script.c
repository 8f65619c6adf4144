#include "tools/events/script.h"

#include "managed/events.h"
#include "tools/script_run.h"

enum {
    COLLECTIONS = 1 << EVENT_COLLECTION,
    FINALIZERS = 1 << EVENT_FINALIZERS,
    EXCEPTIONS = 1 << EVENT_EXCEPTION,
    LOADS = 1 << EVENT_FAILED_LOAD,
    THROWS = EXCEPTIONS | LOADS, /* a runtime's failed load is an exception */
    ANY = COLLECTIONS | FINALIZERS | THROWS,
};
enum { GO_COLLECTOR_WORDS = 32 };

/* D has no loops, so some parts come many times. */
static const struct part {
    const char *file;
    unsigned kinds, times;
} parts[] = {
    {"memory.d", ANY, 1},
    {"events.d", ANY, 1},
    {"finalizers.d", FINALIZERS, 1},
    {"native-loads.d", LOADS, 1},
    {"python-collections.d", COLLECTIONS, 1},
    {"python-state.d", THROWS, 1},
    {"python-exceptions.d", THROWS, 1},
    {"python-find-path.d", LOADS, 10},
    {"python-path.d", LOADS, 32},
    {"python-end.d", THROWS, 1},
    {"java-collections.d", COLLECTIONS, 1},
    {"java-state.d", THROWS, 1},
    {"java-exceptions.d", THROWS, 1},
    {"java-loads.d", LOADS, 1},
    {"node-collections.d", COLLECTIONS, 1},
    {"node-objects.d", THROWS, 1},
    {"node-exceptions.d", THROWS, 1},
    {"node-text.d", THROWS, 24},
    {"node-end.d", THROWS, 1},
    {"node-loads.d", LOADS, 1},
    {"go-collections.d", COLLECTIONS, 1},
    {"go-types.d", EXCEPTIONS, 1},
    {"go-exceptions.d", EXCEPTIONS, 1},
};

const char *events_script(unsigned kinds, const struct targets *targets, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    SCOPED(text_free) struct text first_marked = {0};
    for (int index = 0; index < GO_COLLECTOR_WORDS; index++)
        text_format(&first_marked, "this->go_now[%d] == self->go_marked ? %d :%s", index, index,
                    index % 2 ? "\n        " : " ");
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
        for (unsigned index = 0; part->kinds & kinds && index < part->times; index++) {
            /* clang-format off */
            const char *const values[] = {
                "WANTS_EXCEPTIONS", kinds & EXCEPTIONS ? "1" : "0",
                "INDEX", arena_format(arena, "%u", index),
                "FIRST_MARKED", first_marked.bytes,
                NULL,
            };
            /* clang-format on */
            script_run_add_script(&script, part->file, values);
        }
    }
    return targets_adapt_script(targets, text_string(&script), arena);
}
