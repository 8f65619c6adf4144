#include "managed/jvm/events.h"

#include "base/text.h"
#include "machine/stack_frame.h"

/* The D programs have a few offsets of their own, which hold for these. */
enum { OLDEST = 17, NEWEST = 25 };

static struct site_argument variable(const struct managed_sites *sites, const char *name, uint8_t size)
{
    return sites_variable(sites_symbol(sites, name), size);
}

/* A base and then a shift, which are the members of one variable before 24. */
static bool find_compression(const struct managed_sites *sites, const char *owner, const char *both,
                             struct site_argument out[2])
{
    uint64_t pair = sites_symbol(sites, arena_format(sites->arena, "%s%s", owner, both));
    out[0] = sites_variable(pair ?: sites_symbol(sites, arena_format(sites->arena, "%s5_baseE", owner)), WORD_BYTES);
    out[1] =
        sites_variable(pair ? pair + WORD_BYTES : sites_symbol(sites, arena_format(sites->arena, "%s6_shiftE", owner)),
                       sizeof(int32_t));
    return out[0].kind && out[1].kind;
}

static void add_at(struct managed_sites *sites, const char *glob, struct managed_site site, struct site_argument first)
{
    site.arguments[0] = first;
    sites_add_named(sites, glob, site);
}

/* Compiled code throws with no call that is sure to be made, so an exception is seen as it is made. It gets its message
 * after that, which is read when the runtime first looks for a handler. */
static void add_exceptions(struct managed_sites *sites)
{
    struct site_argument classes[2];
    struct site_argument objects[2];
    struct site_argument has_narrow_classes = variable(sites, "UseCompressedClassPointers", 1);
    struct site_argument has_compact_headers = variable(sites, "UseCompactObjectHeaders", 1);
    if (!find_compression(sites, "_ZN23CompressedKlassPointers", "13_narrow_klassE", classes) ||
        !find_compression(sites, "_ZN14CompressedOops", "11_narrow_oopE", objects))
        return;
    struct managed_site made = {
        "java-exception", .arguments = {SITE_PARAMETER(1), has_narrow_classes, has_compact_headers, classes[0],
                                        classes[1], variable(sites, "_ZN9Arguments16_java_class_pathE", WORD_BYTES)}};
    sites_add_named(sites, "JVM_FillInStackTrace", made);
    sites_add_named(
        sites, "JVM_FillInStackTrace",
        (struct managed_site){
            "java-exception-made", 0, PLACE_EXITS, {SITE_CONSTANT(0), has_narrow_classes, has_compact_headers}});
    struct managed_site thrown = {
        "java-throw",
        .arguments = {SITE_CONSTANT(0), has_narrow_classes, has_compact_headers, objects[0], objects[1],
                      variable(sites, "UseCompressedOops", 1), variable(sites, "UseZGC", 1),
                      variable(sites, "_ZN19java_lang_Throwable21_detailMessage_offsetE", sizeof(int32_t)),
                      variable(sites, "_ZN16java_lang_String13_value_offsetE", sizeof(int32_t)),
                      variable(sites, "_ZN16java_lang_String13_coder_offsetE", sizeof(int32_t))}};
    add_at(sites, "_ZN18InterpreterRuntime31exception_handler_for_exceptionE*", thrown, SITE_PARAMETER(1));
    add_at(sites, "_ZN11OptoRuntime9rethrow_CE*", thrown, SITE_PARAMETER(0));
    add_at(sites, "_ZN11OptoRuntime18handle_exception_CE*", thrown, SITE_CONSTANT(0));
    add_at(sites, "_ZN8Runtime124exception_handler_for_pcE*", thrown, SITE_CONSTANT(0));
    add_at(sites, "_ZN13SharedRuntime36exception_handler_for_return_addressE*", thrown, SITE_CONSTANT(0));
    add_at(sites, "_ZN10JavaThread4exitEb*", (struct managed_site){"java-thread-exit"}, SITE_PARAMETER(0));
    add_at(sites, "JVM_DefineClassWithSource", (struct managed_site){"java-define"}, SITE_PARAMETER(1));
}

static void add_collections(struct managed_sites *sites)
{
    add_at(sites, "_ZN15GCMemoryManager8gc_beginE*", (struct managed_site){"java-gc-begin"}, SITE_PARAMETER(0));
    sites_add_named(sites, "_ZN15GCMemoryManager6gc_endE*", (struct managed_site){"java-gc-end"});
    sites_add_named(sites, "_ZNK8GCTracer22report_gc_heap_summaryE*",
                    (struct managed_site){"java-heap", .arguments = {SITE_PARAMETER(1), SITE_PARAMETER(2)}});
    sites_add_named(sites, "_ZN20SafepointSynchronize3endEv", (struct managed_site){"java-resume"});
    static const char *const pauses[] = {"_ZN16G1ConcurrentMark6remarkEv", "_ZN16G1ConcurrentMark7cleanupEv"};
    for (size_t index = 0; index < COUNT_OF(pauses); index++) {
        sites_add_named(sites, pauses[index], (struct managed_site){"java-marking-pause"});
        add_at(sites, pauses[index], (struct managed_site){"java-marking-pause-done", 0, PLACE_EXITS},
               SITE_CONSTANT(index));
    }
}

void jvm_find_sites(struct managed_sites *sites)
{
    int32_t version = 0;
    sites_add_named(sites, "JVM_Halt", (struct managed_site){"java-present"});
    uint64_t place = sites_symbol(sites, "_ZN19Abstract_VM_Version17_vm_major_versionE");
    if (!place || !elf_image_read(sites->image, place, &version, sizeof version)) {
        sites->problem = "it has no symbols for its own functions; install its debug symbols";
        return;
    }
    if (version < OLDEST || version > NEWEST) {
        sites->problem = arena_format(sites->arena, "the layout of HotSpot %d is not known", version);
        return;
    }
    add_exceptions(sites);
    add_collections(sites);
    sites_add_named(sites, "JVM_ReportFinalizationComplete", (struct managed_site){"java-finalized"});
    add_at(sites, "_ZN18ReferenceProcessor29process_final_keep_alive_workE*",
           (struct managed_site){"java-queue-finalizers"}, SITE_PARAMETER(1));
    struct managed_site allocation = {"java-allocate", .arguments = {SITE_PARAMETER(0), SITE_PARAMETER(2)}};
    sites_add_named(sites, "_ZN11AllocTracer27send_allocation_in_new_tlabE*", allocation);
    sites_add_named(sites, "_ZN11AllocTracer28send_allocation_outside_tlabE*", allocation);
}

/* java/lang/String is java.lang.String, and [[I is int[][]. */
static const char *as_in_source(const char *name, struct arena *arena)
{
    static const char letters[] = "ZBCSIJFD";
    static const char *const primitives[] = {"boolean", "byte", "char", "short", "int", "long", "float", "double"};
    SCOPED(text_free) struct text text = {0};
    size_t depth = strspn(name, "[");
    const char *letter = depth && name[depth] ? strchr(letters, name[depth]) : NULL;
    if (letter)
        text_add(&text, primitives[letter - letters]);
    for (const char *next = name + depth + (depth && name[depth]); !letter && *next && *next != ';'; next++)
        text_append(&text, *next == '/' ? "." : next, 1);
    while (depth--)
        text_add(&text, "[]");
    return arena_string(arena, text_string(&text));
}

/* The collectors' names for their generations. Those of ZGC and Shenandoah are passed on. */
static const char *generation_of(const char *manager)
{
    static const char *const names[][2] = {
        {"G1 Young Generation", "young"}, {"PS Scavenge", "young"}, {"Copy", "young"},
        {"G1 Old Generation", "full"},    {"PS MarkSweep", "full"}, {"MarkSweepCompact", "full"}};
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (string_equals(manager, names[index][0]))
            return names[index][1];
    return manager;
}

static bool is_making(const struct managed_frame *frame)
{
    return string_ends_with(frame->function, ".<init>") || string_ends_with(frame->function, ".fillInStackTrace");
}

/* The exception's own constructors are the frames up to the one of its class. */
static void drop_constructors(struct managed_event *event)
{
    size_t length = strlen(event->type);
    for (size_t index = 0; index < event->stack.count && is_making(&event->stack.items[index]); index++) {
        const char *function = event->stack.items[index].function;
        if (strncmp(function, event->type, length) != 0 || !string_equals(function + length, ".<init>"))
            continue;
        event->stack.items += index + 1;
        event->stack.count -= index + 1;
        return;
    }
}

/* The D program gives the class path, which is where the JDK's own loaders look. */
static void say_where_sought(struct managed_event *event, struct arena *arena)
{
    char *path = arena_string(arena, event->sought.count ? event->sought.items[0] : "");
    const char *thrower = event->stack.count ? event->stack.items->function : NULL;
    event->sought = (struct strings){0};
    if (thrower && strstr(thrower, ".BuiltinClassLoader.")) {
        VECTOR_PUSH(arena, &event->sought, "the JDK's modules");
        for (const char *entry = NULL; (entry = strsep(&path, ":"));)
            VECTOR_PUSH(arena, &event->sought, *entry ? entry : ".");
    } else if (thrower) {
        VECTOR_PUSH(arena, &event->sought, arena_format(arena, "the places known to %s", thrower));
    }
}

static void complete(struct managed_event *event, __attribute__((unused)) const struct strings *looked,
                     struct arena *arena)
{
    if (event->generation)
        event->generation = generation_of(event->generation);
    if (event->name)
        event->name = as_in_source(event->name, arena);
    if (!event->type)
        return;
    event->type = as_in_source(event->type, arena);
    if (event->kind != EVENT_EXCEPTION)
        return;
    drop_constructors(event);
    if (string_equals(event->type, "java.lang.ClassNotFoundException")) {
        event->name = event->message ? as_in_source(event->message, arena) : "[unknown]";
        say_where_sought(event, arena);
    }
}

static bool is_machinery(const struct managed_frame *frame)
{
    return frame->is_library && (strstr(frame->function, "ClassLoader") || strstr(frame->function, ".Class.forName") ||
                                 strstr(frame->function, "NativeLibraries") || strstr(frame->function, ".load"));
}

const struct managed_events jvm_events = {
    "java-present",
    {[FACT_COLLECTIONS] = "java-gc-end",
     [FACT_FREED_BYTES] = "java-heap",
     [FACT_FINALIZERS] = "java-finalized",
     [FACT_FINALIZER_QUEUE] = "java-queue-finalizers",
     [FACT_EXCEPTIONS] = "java-exception",
     [FACT_FAILED_LOADS] = "java-throw",
     [FACT_ALLOCATIONS] = "java-allocate",
     [FACT_SMALL_ALLOCATIONS] = "java-allocate",
     [FACT_ALLOCATED_TYPES] = "java-allocate"},
    complete,
    is_machinery,
};
