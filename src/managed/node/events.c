#include "managed/node/events.h"

#include "base/text.h"

#define V8 "_ZN2v88internal"

/* Of V8: those of Node 20 to 24. The D programs have a few offsets of their own, which hold for these. */
enum { OLDEST = 11, NEWEST = 13 };

static int32_t constant(const struct managed_sites *sites, const char *name)
{
    int32_t value = 0;
    uint64_t address = sites_symbol(sites, name);
    if (address)
        elf_image_read(sites->image, address, &value, sizeof value);
    return value;
}

/* The arguments from the third on say how to tell an object's type, and how to find a function's name. */
static struct managed_site with_types(const struct managed_sites *sites, int32_t version, struct managed_site site)
{
    const int32_t constants[] = {
        constant(sites, "v8dbg_class_JSFunction__shared__SharedFunctionInfo"),
        version < 13 ? 16 : 24, /* its name or its scope */
        constant(sites, "v8dbg_scopeinfo_idx_first_vars"),
        constant(sites, "v8dbg_type_FixedArray__FIXED_ARRAY_TYPE") |
            constant(sites, "v8dbg_type_FixedDoubleArray__FIXED_DOUBLE_ARRAY_TYPE") << 16,
        constant(sites, "v8dbg_type_HeapNumber__HEAP_NUMBER_TYPE") |
            constant(sites, "v8dbg_type_PropertyArray__PROPERTY_ARRAY_TYPE") << 16,
        constant(sites, "v8dbg_FirstContextType") | constant(sites, "v8dbg_LastContextType") << 16,
        constant(sites, "v8dbg_type_JSFunction__JS_FUNCTION_TYPE"),
    };
    for (size_t index = 0; index < COUNT_OF(constants); index++)
        site.arguments[2 + index] = SITE_CONSTANT(constants[index]);
    return site;
}

static void add_collections(struct managed_sites *sites, int32_t version)
{
    sites_add_named(sites, V8 "8GCTracer20StartObservablePauseE*",
                    with_types(sites, version, (struct managed_site){"node-pause"}));
    sites_add_named(sites, V8 "8GCTracer19StopObservablePauseE*", (struct managed_site){"node-pause-done"});
    sites_add_named(sites, V8 "4Heap24PerformGarbageCollectionE*",
                    (struct managed_site){"node-collect", .arguments = {SITE_PARAMETER(1)}});
    sites_add_named(sites, V8 "8GCTracer16StartInSafepointE*",
                    (struct managed_site){"node-measure", .arguments = {SITE_CONSTANT(1)}});
    sites_add_named(sites, V8 "8GCTracer15StopInSafepointE*",
                    (struct managed_site){"node-measure", .arguments = {SITE_CONSTANT(2)}});
    sites_add_named(sites, V8 "4Heap13SizeOfObjectsEv",
                    (struct managed_site){"node-size", 0, PLACE_EXITS, {SITE_REGISTER(REGISTER_RESULT)}});
}

static void add_exceptions(struct managed_sites *sites, int32_t version)
{
    struct managed_site made = with_types(
        sites, version, (struct managed_site){"node-error", .arguments = {SITE_PARAMETER(1), SITE_PARAMETER(2)}});
    struct managed_site thrown = {"node-throw", .arguments = {SITE_PARAMETER(1)}};
    sites_add_named(sites, V8 "10ErrorUtils9ConstructE*", made);
    if (!sites_add_named(sites, V8 "7Isolate13ThrowInternalE*", thrown))
        sites_add_named(sites, V8 "7Isolate5ThrowE*MessageLocationE", thrown);
    sites_add_named(sites, "uv_fs_stat", (struct managed_site){"node-stat", .arguments = {[2] = SITE_PARAMETER(2)}});
}

/* Generated code allocates by itself, and asks only for room: a page of the young generation, a large object, or a
 * free block of the old generation. node-placed then has the object that needed it, with its size; or without, if
 * node-retry has told that. */
static void add_allocations(struct managed_sites *sites, int32_t version)
{
    struct managed_site large = {"node-large", .arguments = {SITE_PARAMETER(1)}};
    struct managed_site result = {"node-large-done", 0, PLACE_EXITS, {SITE_REGISTER(REGISTER_RESULT)}};
    struct managed_site page = {"node-page", 0, PLACE_EXITS, {SITE_REGISTER(REGISTER_RESULT), SITE_CONSTANT(1)}};
    struct managed_site placed = with_types(
        sites, version, (struct managed_site){"node-placed", .arguments = {SITE_PARAMETER(1), SITE_PARAMETER(2)}});
    sites_add_named(sites, V8 "*25InvokeAllocationObserversEmmmm", placed);
    placed.place = PLACE_EXITS;
    placed.arguments[0] = SITE_REGISTER(REGISTER_RESULT);
    placed.arguments[1] = SITE_CONSTANT(0);
    if (!sites_add_named(sites, V8 "17SemiSpaceNewSpace8AllocateEi*", page)) {
        page.arguments[1] = SITE_CONSTANT(0);
        sites_add_named(sites, V8 "17SemiSpaceNewSpace12AddFreshPageEv", page);
        sites_add_named(sites, V8 "4Heap8ScavengeEv", (struct managed_site){"node-first-page"});
        const char *retry = V8 "13HeapAllocator33AllocateRawWithLightRetrySlowPathE*";
        sites_add_named(sites, retry, (struct managed_site){"node-retry", .arguments = {SITE_PARAMETER(1)}});
        sites_add_named(sites, retry, placed);
    }
    sites_add_named(sites, V8 "19NewLargeObjectSpace11AllocateRawEi", large);
    large.arguments[0] = SITE_PARAMETER(2);
    sites_add_named(sites, V8 "19NewLargeObjectSpace11AllocateRawEPNS0_9LocalHeapEi", large);
    sites_add_named(sites, V8 "19NewLargeObjectSpace11AllocateRawE*i", with_types(sites, version, result));
    sites_add_named(sites, V8 "24FreeListManyCachedOrigin8AllocateE*",
                    (struct managed_site){"node-block", .arguments = {SITE_PARAMETER(2), SITE_PARAMETER(3)}});
    result.name = "node-block-done";
    sites_add_named(sites, V8 "14PagedSpaceBase29TryAllocationFromFreeListMainE*", result);
    sites_add_named(sites, V8 "25PagedSpaceAllocatorPolicy25TryAllocationFromFreeListE*", result);
}

void node_find_sites(struct managed_sites *sites)
{
    int32_t version = constant(sites, V8 "7Version6major_E");
    sites_add_named(sites, "node_module_register", (struct managed_site){"node-present"});
    if (version < OLDEST || version > NEWEST) {
        sites->problem = "it is not Node 20 to 24";
        return;
    }
    add_collections(sites, version);
    add_exceptions(sites, version);
    add_allocations(sites, version);
}

static const char *after(const char *text, const char *words)
{
    const char *found = text ? strstr(text, words) : NULL;
    return found ? found + strlen(words) : NULL;
}

static bool is_among(const struct strings *strings, size_t first, const char *wanted)
{
    for (size_t index = first; index < strings->count; index++)
        if (string_equals(strings->items[index], wanted))
            return true;
    return false;
}

/* The search is the last run of paths that could be of this name, up to where one comes again. A package's folder is
 * sought before any file in it. */
static void say_where_sought(struct managed_event *event, const struct strings *looked, struct arena *arena)
{
    const char *name = event->name;
    bool is_path = *name == '.' || *name == '/';
    const char *part = is_path ? basename(name) : arena_copy(arena, name, strcspn(name, "/"));
    size_t first = looked->count;
    for (; first; first--) {
        const char *path = looked->items[first - 1];
        bool is_folder = string_ends_with(path, "/node_modules") || string_ends_with(path, "/.node_modules") ||
                         string_ends_with(path, "/.node_libraries") || string_ends_with(path, "/lib/node");
        if (!(strstr(path, part) || (is_folder && !is_path)) || is_among(looked, first, path))
            break;
    }
    for (; first < looked->count; first++)
        VECTOR_PUSH(arena, &event->sought, looked->items[first]);
}

/* The loaders of CommonJS and of ES modules word their errors alike. */
static void complete(struct managed_event *event, const struct strings *looked, struct arena *arena)
{
    if (!event->message || !string_starts_with(event->message, "Cannot find "))
        return;
    const char *name = after(event->message, "Cannot find module '") ?: after(event->message, "Cannot find package '");
    VECTOR_EACH(frame, &event->stack) /* after an import has failed, Node looks for a hint to give */
        name = string_equals(frame->function, "resolveAsCommonJS") ? NULL : name;
    if (!name)
        return;
    event->name = arena_copy(arena, name, strcspn(name, "'"));
    const char *asker = after(name, "' imported from ") ?: after(name, "Require stack:\n- ");
    event->asker = asker ? arena_copy(arena, asker, strcspn(asker, "\n")) : NULL;
    event->message = arena_copy(arena, event->message, strcspn(event->message, "\n"));
    say_where_sought(event, looked, arena);
}

static bool is_machinery(const struct managed_frame *frame)
{
    return frame->is_library;
}

const struct managed_events node_events = {
    "node-present",
    {[FACT_COLLECTIONS] = "node-pause-done",
     [FACT_FREED_BYTES] = "node-size",
     [FACT_EXCEPTIONS] = "node-throw",
     [FACT_FAILED_LOADS] = "node-throw",
     [FACT_ALLOCATIONS] = "node-page",
     [FACT_SMALL_ALLOCATIONS] = "node-page",
     [FACT_ALLOCATED_TYPES] = "node-placed"},
    complete,
    is_machinery,
};
