#include "managed/python/sites.h"

#include "base/text.h"
#include "image/elf/usdt_markers.h"
#include "machine/stack_frame.h"
#include "managed/python/interpreter_file.h"
#include "managed/python/state_layout.h"

enum { SLOT_FUNCTION = 16 }; /* in the table that gives each special method its function in C */

struct build {
    struct managed_sites *sites;
    const struct python_layout *layout;
    const struct python_state_layout *state;
    uint64_t runtime;
};

static uint64_t told(const struct build *build, uint64_t place)
{
    uint64_t offset = 0;
    elf_image_read(build->sites->image, build->runtime + place, &offset, sizeof offset);
    return offset;
}

/* The thread that raises has the GIL, whose holder is therefore its state. */
static struct managed_site with_state(const struct build *build, const char *name, struct site_argument first)
{
    const struct python_layout *layout = build->layout;
    const struct python_state_layout *state = build->state;
    uint64_t main_interpreter = build->runtime + layout->interpreters + WORD_BYTES;
    return (struct managed_site){
        name, .arguments = {
                  first, SITE_CONSTANT(layout->minor), SITE_ADDRESS(main_interpreter),
                  layout->minor == 11 ? SITE_ADDRESS(build->runtime + state->gil_holder)
                                      : SITE_CONSTANT(state->gil_holder ?: told(build, state->told_gil_holder)),
                  SITE_CONSTANT(state->sys ?: told(build, state->told_sys)), SITE_CONSTANT(state->thread_exception),
                  SITE_CONSTANT(state->tuple_items), SITE_CONSTANT(layout->frame_code),
                  SITE_CONSTANT(layout->frame_slots), SITE_CONSTANT(state->raise_opcode | state->import_opcode << 8)}};
}

/* PyErr_PrintEx() is inlined in some builds, and what it calls is not exported. PyErr_Display() is the usual hook's. */
static void add_exceptions(const struct build *build)
{
    struct managed_sites *sites = build->sites;
    sites_add_named(sites, "PyTraceBack_Here", with_state(build, "python-unwind", SITE_PARAMETER(0)));
    sites_add_named(sites, "PyErr_PrintEx", with_state(build, "python-unhandled", SITE_CONSTANT(0)));
    struct managed_site printing = with_state(build, "python-unhandled", SITE_CONSTANT(0));
    if (!sites_add_named(sites, "_PyErr_PrintEx", printing) && build->layout->minor > 11) {
        printing.function = sites_function_with_text(sites, "Error in sys.excepthook:\n");
        sites_add(sites, printing);
    }
    sites_add_named(sites, "PyErr_Display", with_state(build, "python-unhandled", SITE_PARAMETER(1)));
}

/* From 3.13 the collector chooses the generation itself, or none, so its figures before and after must tell. In a
 * stripped file it is known by what it would log. */
static void add_collections(const struct build *build)
{
    struct managed_sites *sites = build->sites;
    VECTOR_EACH(marker, markers_of(sites->image))
        if (string_equals(marker->provider, "python") && string_equals(marker->name, "gc__start"))
            return;
    const struct python_heap_layout *places = python_heap_layout_of(python_layout_of(3, build->layout->minor));
    uint64_t flag = build->layout->minor < 13 ? places->collector + places->collecting
                                              : told(build, places->collector) + told(build, places->collecting);
    struct managed_site start = {
        "python-gc-start", .arguments = {SITE_PARAMETER(0), SITE_CONSTANT(flag - PYTHON_COLLECTOR_FIGURES_BEFORE)}};
    struct managed_site done = {"python-gc-done", 0, PLACE_EXITS};
    const char *name = "gc_collect_main";
    if (sites_add_named(sites, name, start) || sites_add_named(sites, name = "_PyGC_Collect", start)) {
        sites_add_named(sites, name, done);
        return;
    }
    start.function = done.function = sites_function_with_text(sites, "gc: collecting generation %d...\n");
    sites_add(sites, start);
    sites_add(sites, done);
}

void python_find_sites(struct managed_sites *sites)
{
    struct rt_interpreter interpreter;
    sites_add_named(sites, "Py_FinalizeEx", (struct managed_site){"python-present"});
    sites->problem = "it is not CPython 3.11 to 3.14";
    if (!python_describe_file(sites->image, &interpreter, &sites->problem))
        return;
    sites->problem = NULL;
    struct build build = {sites, &interpreter.layout, python_state_layout_of(interpreter.layout.minor),
                          sites_symbol(sites, "_PyRuntime")};
    add_exceptions(&build);
    add_collections(&build);
    struct managed_site finalizer = {"python-finalize", .arguments = {SITE_PARAMETER(0)}};
    if (!sites_add_named(sites, "slot_tp_finalize", finalizer)) {
        finalizer.function = sites_listed_function(sites, "__del__", SLOT_FUNCTION);
        sites_add(sites, finalizer);
    }
}
