#include "managed/go/events.h"

#include "base/text.h"
#include "image/code/function_points.h"
#include "image/code/named_addresses.h"
#include "image/go/go_table.h"
#include "image/go/layout.h"
#include "machine/stack_frame.h"

#define GO_PARAMETER(index) SITE_REGISTER(register_of_go_argument(index))

enum { PAUSES_BYTES = 256 * WORD_BYTES };

static uint64_t entry_of(const struct managed_sites *sites, const char *name)
{
    const struct go_function *function = go_function_named(sites->image, name);
    return function ? function->entry : 0;
}

static bool names(const struct named_addresses *addresses, uint64_t wanted)
{
    VECTOR_EACH(each, addresses)
        if (each->address == wanted)
            return true;
    return false;
}

/* The runtime keeps the total of its pauses, a ring of the last ones, a ring of their ends, and their count, in that
 * order. The end of a cycle writes all four. */
static uint64_t find_pauses(const struct managed_sites *sites, const struct go_function *end)
{
    struct named_addresses addresses =
        named_addresses_in(sites->image, (struct code_range){end->entry, end->end}, sites->arena);
    VECTOR_EACH(each, &addresses)
        if (address_is_variable(sites->image, each->address) && names(&addresses, each->address - WORD_BYTES) &&
            names(&addresses, each->address + PAUSES_BYTES) && names(&addresses, each->address + 2L * PAUSES_BYTES))
            return each->address;
    return 0;
}

static void add_collections(struct managed_sites *sites)
{
    const struct go_function *end = go_function_named(sites->image, "runtime.gcMarkTermination");
    uint64_t pauses = end ? find_pauses(sites, end) : 0;
    if (!pauses)
        return;
    uint64_t reset = entry_of(sites, "runtime.(*gcControllerState).resetLive");
    sites_add(sites, (struct managed_site){"go-cycle", end->entry, PLACE_EXITS, {SITE_ADDRESS(pauses)}});
    sites_add(sites, (struct managed_site){"go-marked", reset, PLACE_ENTRY, {GO_PARAMETER(0), GO_PARAMETER(1)}});
    sites_add(sites, (struct managed_site){"go-marked-done", reset, PLACE_EXITS});
}

/* Adds the site at each call from its function to one whose name starts so. Returns whether there is one. */
static bool add_at_calls(struct managed_sites *sites, const char *name, struct managed_site site)
{
    struct function_points points =
        site.function ? function_instructions(sites->image, site.function, sites->arena) : (struct function_points){0};
    site.place = PLACE_INSTRUCTION;
    VECTOR_EACH(point, &points) {
        struct machine_instruction call;
        if (!decoder_decode(point->code, point->code_length, point->address, &call) || call.operation != MACHINE_CALL)
            continue;
        const struct go_function *callee = go_function_at(sites->image, call.target);
        if (callee && string_starts_with(callee->name, name)) {
            site.instruction = point->address;
            sites_add(sites, site);
        }
    }
    return site.instruction != 0;
}

static void add_finalizers(struct managed_sites *sites)
{
    uint64_t loop = entry_of(sites, "runtime.runFinalizers") ?: entry_of(sites, "runtime.runfinq");
    if (add_at_calls(sites, "runtime.reflectcall", (struct managed_site){"go-finalize", loop}))
        sites_add(sites, (struct managed_site){"go-queue-finalizer", entry_of(sites, "runtime.queuefinalizer"),
                                               .arguments = {GO_PARAMETER(3)}});
}

/* A thread's cache uses up a span at a time, so those are the samples. The sites are calls, since a uprobe on one costs
 * a tenth of one on an instruction that the kernel has to step. */
static void add_allocations(struct managed_sites *sites, struct code_range types)
{
    const struct go_function *allocator = go_function_named(sites->image, "runtime.mallocgc");
    const struct go_heap_layout *layout = go_heap_layout_of(sites->image);
    if (!allocator || layout->problem || layout->span.slots_before == GO_FIELD_ABSENT)
        return;
    struct managed_site site = {"go-span", entry_of(sites, "runtime.(*mcache).refill"),
                                .arguments = {GO_PARAMETER(1), SITE_REGISTER(REGISTER_FP), SITE_ADDRESS(types.start),
                                              SITE_ADDRESS(types.end), SITE_ADDRESS(allocator->entry),
                                              SITE_ADDRESS(allocator->end), SITE_CONSTANT(layout->span.slots_in_use),
                                              SITE_CONSTANT(layout->span.slots_before),
                                              SITE_CONSTANT(layout->span.object_size)}};
    add_at_calls(sites, "runtime.(*mcentral).uncacheSpan", site);
    site.name = "go-large";
    site.function = entry_of(sites, "runtime.(*mcache).allocLarge");
    add_at_calls(sites, "runtime.(*mheap).alloc", site);
}

void go_find_sites(struct managed_sites *sites)
{
    const struct go_module *module = go_module_of(sites->image);
    if (!module) {
        sites->problem = go_table_problem(sites->image);
        return;
    }
    sites_add(sites, (struct managed_site){"go-present", entry_of(sites, "runtime.printpanics")});
    sites_add(sites,
              (struct managed_site){"go-panic", entry_of(sites, "runtime.gopanic") ?: entry_of(sites, "panic"),
                                    .arguments = {GO_PARAMETER(0), GO_PARAMETER(1), SITE_ADDRESS(module->types.start),
                                                  SITE_ADDRESS(module->types.end)}});
    add_collections(sites);
    add_finalizers(sites);
    add_allocations(sites, module->types);
}

static void complete(struct managed_event *event, __attribute__((unused)) const struct strings *looked,
                     __attribute__((unused)) struct arena *arena)
{
    while (event->stack.count && event->stack.items->is_library) {
        event->stack.items++;
        event->stack.count--;
    }
}

static bool is_machinery(const struct managed_frame *frame)
{
    return string_starts_with(frame->function, "runtime.") || string_equals(frame->function, "panic") ||
           string_starts_with(frame->function, "plugin.") || strstr(frame->function, "_Cfunc_");
}

const struct managed_events go_events = {
    "go-present",
    {[FACT_COLLECTIONS] = "go-cycle",
     [FACT_FREED_BYTES] = "go-marked",
     [FACT_FINALIZERS] = "go-finalize",
     [FACT_FINALIZER_QUEUE] = "go-queue-finalizer",
     [FACT_EXCEPTIONS] = "go-panic",
     [FACT_FAILED_LOADS] = "go-present", /* a plugin is loaded by dlopen() */
     [FACT_ALLOCATIONS] = "go-span",
     [FACT_SMALL_ALLOCATIONS] = "go-span",
     [FACT_ALLOCATED_TYPES] = "go-span"},
    complete,
    is_machinery,
};
