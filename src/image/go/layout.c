#include "image/go/layout.h"

#include <string.h>

enum { FEWEST_FIELDS_OF_G = 30, FEWEST_FIELDS_OF_P = 20, FEWEST_FIELDS_OF_CHANNEL = 8, LARGEST_RECORD = 64 << 10 };
enum { MOST_INDIRECTIONS = 3 };

/* A path leads through the names of fields, and so through pointers, arrays and slices. An offset counts from the last
 * of those. `width` is how many bytes will be read there; 0 asks for the size of what the path points at, and starts a
 * record. */
struct wanted {
    size_t place;
    const char *path;
    uint64_t width;
    bool is_optional;
};

#define AT(member) offsetof(struct go_layout, member)

static const struct wanted from_g[] = {
    {AT(g.size), "m.g0"},
    {AT(g.stack_start), "stack.lo", 8},
    {AT(g.stack_end), "stack.hi", 8},
    {AT(g.panic), "_panic", 8},
    {AT(g.m), "m", 8},
    {AT(g.saved_sp), "sched.sp", 8},
    {AT(g.saved_pc), "sched.pc", 8},
    {AT(g.saved_fp), "sched.bp", 8},
    {AT(g.saved_self), "sched.g", 8},
    {AT(g.syscall_sp), "syscallsp", 8},
    {AT(g.syscall_pc), "syscallpc", 8},
    {AT(g.status), "atomicstatus", 4},
    {AT(g.goid), "goid", 8},
    {AT(g.wait_since), "waitsince", 8},
    {AT(g.wait_reason), "waitreason", 1},
    {AT(g.locked_m), "lockedm", 8},
    {AT(g.waiting), "waiting", 8},
    {AT(g.signal), "sig", 4},
    {AT(g.signal_code), "sigcode0", 8},
    {AT(g.signal_address), "sigcode1", 8},
    {AT(g.creator_pc), "gopc", 8},
    {AT(g.start_pc), "startpc", 8},
    {AT(g.deferred), "_defer", 8},
    {AT(g.run_count), "trackingSeq", 1},
    {AT(g.parent_goid), "parentGoid", 8, .is_optional = true},
    {AT(m.size), "m"},
    {AT(m.g0), "m.g0", 8},
    {AT(m.curg), "m.curg", 8},
    {AT(m.gsignal), "m.gsignal", 8},
    {AT(m.thread_id), "m.procid", 8},
    {AT(m.dying), "m.dying", 4},
    {AT(m.vdso_sp), "m.vdsoSP", 8},
    {AT(m.vdso_pc), "m.vdsoPC", 8},
    {AT(m.next), "m.alllink", 8},
    {AT(sudog.size), "waiting"},
    {AT(sudog.g), "waiting.g", 8},
    {AT(sudog.element), "waiting.elem", 8},
    {AT(sudog.channel), "waiting.c", 8},
    {AT(sudog.wait_link), "waiting.waitlink", 8},
    {AT(channel.size), "waiting.c"},
    {AT(channel.length), "waiting.c.qcount", 8},
    {AT(channel.capacity), "waiting.c.dataqsiz", 8},
    {AT(channel.element_type), "waiting.c.elemtype", 8},
    {AT(panic.size), "_panic"},
    {AT(panic.value), "_panic.arg", 16},
    {AT(panic.link), "_panic.link", 8},
    {AT(panic.recovered), "_panic.recovered", 1},
    {AT(panic.is_goexit), "_panic.goexit", 1},
    {AT(panic.is_repeated), "_panic.repanicked", 1, .is_optional = true},
    {AT(deferred.size), "_defer"},
    {AT(deferred.link), "_defer.link", 8},
};

#undef AT
#define AT(member) offsetof(struct go_heap_layout, member)

static const struct wanted from_p[] = {
    {AT(p.size), ""},
    {AT(p.id), "id", 4},
    {AT(p.status), "status", 4},
    {AT(p.timers), "timers", 24},
    {AT(p.timer_entries), "timers.heap", 24, .is_optional = true},
    {AT(timer_entry.size), "timers.heap", .is_optional = true},
    {AT(span.size), "mcache.alloc"},
    {AT(span.start), "mcache.alloc.startAddr", 8},
    {AT(span.pages), "mcache.alloc.npages", 8},
    {AT(span.object_size), "mcache.alloc.elemsize", 8},
    {AT(span.slots), "mcache.alloc.nelems", 2},
    {AT(span.slots_in_use), "mcache.alloc.allocCount", 2},
    {AT(span.slots_before), "mcache.alloc.allocCountBeforeCache", 2, .is_optional = true},
    {AT(span.size_class), "mcache.alloc.spanclass", 1},
    {AT(span.state), "mcache.alloc.state", 1},
    {AT(span.specials), "mcache.alloc.specials", 8},
    {AT(span.first_free), "mcache.alloc.freeindex", 2},
    {AT(span.kept_bits), "mcache.alloc.allocBits", 8},
    {AT(span.mark_bits), "mcache.alloc.gcmarkBits", 8},
    {AT(span.large_type), "mcache.alloc.largeType", 8, .is_optional = true},
    {AT(special.size), "mcache.alloc.specials"},
    {AT(special.next), "mcache.alloc.specials.next", 8},
    {AT(special.offset), "mcache.alloc.specials.offset", 2},
};

static const struct wanted timer_from_g[] = {
    {AT(timer.size), "timer"},
    {AT(timer.when), "timer.when", 8},
    {AT(timer.argument), "timer.arg", 16},
    {AT(timer.status), "timer.status", 4, .is_optional = true},
};

struct walk {
    struct elf_image *image;
    struct arena *arena;
    struct go_type type;
    uint64_t offset;
    bool is_hidden;         /* the field is a pointer that has no type */
    struct go_type channel; /* once it has been needed, if only such a pointer leads to it */
};

static bool enter_field(struct walk *walk, const char *name)
{
    uint64_t offset = 0;
    struct go_type type;
    if (!go_type_field(walk->image, &walk->type, name, &offset, &type))
        return false;
    walk->type = type;
    walk->offset += offset;
    return true;
}

/* From Go 1.26 a sudog keeps each pointer twice, and at times clears the one that the collector sees. */
static bool enter_hidden_pointer(struct walk *walk)
{
    enter_field(walk, "maybeTraceablePtr");
    return enter_field(walk, "vu");
}

static bool reach_struct(struct walk *walk)
{
    if (walk->is_hidden) {
        if (!walk->channel.address &&
            !go_type_find_struct(walk->image, FEWEST_FIELDS_OF_CHANNEL, "qcount", "dataqsiz", &walk->channel))
            walk->channel.kind = 0;
        walk->type = walk->channel;
        walk->offset = 0;
    }
    struct go_type element;
    for (int step = 0; step < MOST_INDIRECTIONS && go_type_element(walk->image, &walk->type, &element); step++) {
        walk->type = element;
        walk->offset = 0;
    }
    return walk->type.kind == GO_KIND_STRUCT;
}

static uint32_t resolve(struct walk *walk, const struct wanted *field)
{
    char *rest = arena_string(walk->arena, field->path);
    for (const char *name = NULL; (name = strsep(&rest, ".")) && *name;) {
        if (!reach_struct(walk) || !enter_field(walk, name))
            return GO_FIELD_ABSENT;
        walk->is_hidden = enter_hidden_pointer(walk);
    }
    if (field->width)
        return walk->type.size >= field->width && walk->offset < LARGEST_RECORD ? walk->offset : GO_FIELD_ABSENT;
    return reach_struct(walk) && walk->type.size < LARGEST_RECORD ? walk->type.size : GO_FIELD_ABSENT;
}

/* Returns the problem, if there is one. */
static const char *resolve_all(struct walk walk, const char *root, const struct wanted *fields, size_t count,
                               void *layout)
{
    uint32_t size = 0;
    for (const struct wanted *field = fields; field < fields + count; field++) {
        struct walk each = walk;
        uint32_t value = resolve(&each, field);
        walk.channel = each.channel;
        size = field->width ? size : value;
        if (value == GO_FIELD_ABSENT ? !field->is_optional : value + field->width > size)
            return arena_format(walk.arena, "its version of Go has no %s.%s of the usual kind", root, field->path);
        memcpy((char *)layout + field->place, &value, sizeof value);
    }
    return NULL;
}

static void *read_layout(struct elf_image *image, struct arena *arena)
{
    struct go_layout *layout = ARENA_NEW(arena, struct go_layout);
    if (go_type_find_struct(image, FEWEST_FIELDS_OF_G, "stack", "goid", &layout->g_type))
        layout->problem =
            resolve_all((struct walk){image, arena, layout->g_type}, "g", from_g, COUNT_OF(from_g), layout);
    else
        layout->problem = "it has no description of a goroutine in the form of Go 1.18 and later";
    return layout;
}

const struct go_layout *go_layout_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_layout};
    return elf_image_table(image, &kind);
}

static void *read_heap_layout(struct elf_image *image, struct arena *arena)
{
    struct go_heap_layout *layout = ARENA_NEW(arena, struct go_heap_layout);
    struct walk from = {image, arena, go_layout_of(image)->g_type};
    layout->problem = resolve_all(from, "g", timer_from_g, COUNT_OF(timer_from_g), layout);
    if (!layout->problem && !go_type_find_struct(image, FEWEST_FIELDS_OF_P, "id", "runqhead", &from.type))
        layout->problem = "it has no description of the scheduler's records";
    layout->problem = layout->problem ?: resolve_all(from, "p", from_p, COUNT_OF(from_p), layout);
    layout->p_pointers = go_type_pointer_ranges(image, &from.type, arena);
    from.type = go_layout_of(image)->g_type;
    layout->g_pointers = go_type_pointer_ranges(image, &from.type, arena);
    if (enter_field(&from, "m") && reach_struct(&from))
        layout->m_pointers = go_type_pointer_ranges(image, &from.type, arena);
    return layout;
}

const struct go_heap_layout *go_heap_layout_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_heap_layout};
    return elf_image_table(image, &kind);
}
