#include "image/go/layout.h"

#include "base/text.h"

#include <string.h>

enum { FEWEST_FIELDS_OF_G = 30, LARGEST_RECORD = 64 << 10 };

#define AT(member) offsetof(struct go_layout, member)

/* A path leads from runtime.g through the names of fields. An offset counts from the last pointer on the way. A width
 * of 0 asks for the size of what the path points at. */
static const struct wanted {
    size_t place;
    const char *path;
    uint64_t width;
    bool is_optional;
} wanted[] = {
    {AT(g.size), "m.g0"},
    {AT(g.stack_start), "stack.lo", 8},
    {AT(g.stack_end), "stack.hi", 8},
    {AT(g.panic), "_panic", 8},
    {AT(g.m), "m", 8},
    {AT(g.saved_sp), "sched.sp", 8},
    {AT(g.saved_pc), "sched.pc", 8},
    {AT(g.saved_fp), "sched.bp", 8},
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
    {AT(g.signal_pc), "sigpc", 8},
    {AT(g.creator_pc), "gopc", 8},
    {AT(g.start_pc), "startpc", 8},
    {AT(g.parent_goid), "parentGoid", 8, .is_optional = true},
    {AT(m.size), "m"},
    {AT(m.g0), "m.g0", 8},
    {AT(m.curg), "m.curg", 8},
    {AT(m.gsignal), "m.gsignal", 8},
    {AT(m.thread_id), "m.procid", 8},
    {AT(m.dying), "m.dying", 4},
    {AT(m.in_cgo), "m.incgo", 1},
    {AT(m.vdso_sp), "m.vdsoSP", 8},
    {AT(m.vdso_pc), "m.vdsoPC", 8},
    {AT(sudog.size), "waiting"},
    {AT(sudog.g), "waiting.g", 8},
    {AT(sudog.element), "waiting.elem", 8},
    {AT(sudog.channel), "waiting.c", 8},
    {AT(sudog.wait_link), "waiting.waitlink", 8},
    {AT(channel.size), "waiting.c"},
    {AT(channel.length), "waiting.c.qcount", 8},
    {AT(channel.capacity), "waiting.c.dataqsiz", 8},
    {AT(channel.element_type), "waiting.c.elemtype", 8},
    {AT(channel.timer), "waiting.c.timer", 8, .is_optional = true},
    {AT(panic.size), "_panic"},
    {AT(panic.value), "_panic.arg", 16},
    {AT(panic.link), "_panic.link", 8},
    {AT(panic.recovered), "_panic.recovered", 1},
    {AT(panic.is_goexit), "_panic.goexit", 1},
};

struct walk {
    struct elf_image *image;
    struct go_type type;
    uint64_t offset;
    struct go_type channel; /* once it has been needed, if no pointer leads to it */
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

/* From Go 1.26 a sudog keeps each pointer twice, and hides the one with a type from the collector at times. */
static bool enter_hidden_pointer(struct walk *walk)
{
    enter_field(walk, "maybeTraceablePtr");
    return enter_field(walk, "vu");
}

static bool follow_pointer(struct walk *walk, bool is_hidden)
{
    walk->offset = 0;
    if (!is_hidden)
        return go_type_pointee(walk->image, &(struct go_type){walk->type.address, .kind = walk->type.kind},
                               &walk->type);
    if (!walk->channel.address && !go_type_find_struct(walk->image, 8, "qcount", "dataqsiz", &walk->channel))
        walk->channel.kind = 0;
    walk->type = walk->channel;
    return walk->channel.kind == GO_KIND_STRUCT;
}

static uint32_t resolve(struct walk *walk, const struct wanted *field, struct arena *arena)
{
    char *rest = arena_string(arena, field->path);
    bool is_hidden = false;
    for (const char *name = NULL; (name = strsep(&rest, "."));) {
        if ((is_hidden || walk->type.kind == GO_KIND_POINTER) && !follow_pointer(walk, is_hidden))
            return GO_FIELD_ABSENT;
        if (!enter_field(walk, name))
            return GO_FIELD_ABSENT;
        is_hidden = enter_hidden_pointer(walk);
    }
    if (field->width)
        return walk->type.size == field->width && walk->offset < LARGEST_RECORD ? walk->offset : GO_FIELD_ABSENT;
    return follow_pointer(walk, is_hidden) && walk->type.size < LARGEST_RECORD ? walk->type.size : GO_FIELD_ABSENT;
}

static void *read_layout(struct elf_image *image, struct arena *arena)
{
    struct go_layout *layout = ARENA_NEW(arena, struct go_layout);
    if (!go_type_find_struct(image, FEWEST_FIELDS_OF_G, "stack", "goid", &layout->g_type)) {
        layout->problem = "it has no description of a goroutine in the form of Go 1.19 and later";
        return layout;
    }
    struct walk walk = {image};
    uint32_t size = 0;
    for (const struct wanted *field = wanted; field < wanted + COUNT_OF(wanted) && !layout->problem; field++) {
        walk.type = layout->g_type;
        walk.offset = 0;
        uint32_t value = resolve(&walk, field, arena);
        size = field->width ? size : value;
        if (value == GO_FIELD_ABSENT ? !field->is_optional : value + field->width > size)
            layout->problem = arena_format(arena, "its version of Go has no g.%s of the usual kind", field->path);
        memcpy((char *)layout + field->place, &value, sizeof value);
    }
    return layout;
}

const struct go_layout *go_layout_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_layout};
    return elf_image_table(image, &kind);
}
