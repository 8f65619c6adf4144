#include "tools/profile/allocations.h"

#include "consume/calls/stack_keys.h"
#include "managed/runtimes.h"
#include "tools/events/run_runtimes.h"
#include "tools/profile/allocations_script.h"

enum { KEY_PROCESS, KEY_HASH, KEY_TYPE, KEY_NAME, KEY_RUNTIME, KEY_STACK };
/* @types has the first three, and then this. */
enum { KEY_IS_ELSEWHERE = KEY_TYPE + 1 };

/* Bytes of one stack whose type was read after the sample. */
struct late_type {
    const char *name;
    uint64_t bytes;
    bool is_elsewhere; /* in the same loop as that stack's function, which need not have made them */
    struct late_type *next;
};

struct collector {
    struct script_run *run;
    bool names_callers, has_told_of_engine;
    struct run_runtimes runtimes;
    struct table late_types; /* by process and hash */
};

static struct path *root_of(struct script_run *run, pid_t process, const char *name)
{
    SCOPED(arena_free) struct arena arena = {0};
    return run->profile.has_processes ? profile_process(&run->profile, process, targets_name_of(process, name, &arena))
                                      : &run->profile.root;
}

static void charge(const struct collector *collector, struct path *path, const char *type, uint64_t bytes)
{
    struct profile *profile = &collector->run->profile;
    SCOPED(text_free) struct text label = {0};
    if (type && collector->names_callers && path->routine)
        text_format(&label, "%s in %s", type, path->routine->name);
    if (type)
        path = profile_step(profile, path, routines_intern(&profile->routines, ROUTINE_LABEL, "", label.bytes ?: type));
    else if (!path->routine)
        path = profile_step(profile, path, routines_intern(&profile->routines, ROUTINE_LABEL, "", "[no stack]"));
    path->self += bytes;
}

static void take_event(void *context, const struct managed_event *event)
{
    const struct collector *collector = context;
    struct profile *profile = &collector->run->profile;
    struct path *path = root_of(collector->run, event->process, "dotnet");
    for (size_t index = event->stack.count; index-- > 0;) {
        const struct routine *routine =
            routines_intern(&profile->routines, ROUTINE_USER, "", event->stack.items[index].function);
        if (!event->stack.items[index].is_library)
            routines_mark_script(routine);
        path = profile_step(profile, path, routine);
    }
    charge(collector, path, event->type, event->bytes);
}

/* `presence` is the probe of one runtime's files, or NULL for those of any. */
static bool is_runtime_file(const struct script_run *run, const char *module, const char *presence)
{
    VECTOR_EACH(probe, trace_script_probes(run->trace, 0))
        if (string_equals((*probe)->name.module, module) &&
            string_ends_with((*probe)->name.name, presence ?: "-present"))
            return true;
    return false;
}

/* The C library's allocator is probed in every process, and counts only under Python. */
static bool counts_for_python(const struct script_run *run, const struct value *keys)
{
    struct namer namer = trace_namer(run->trace);
    struct stack_reader reader = stack_reader_over(&namer, &keys[KEY_STACK]);
    bool is_pools = keys[KEY_RUNTIME].length != 0;
    for (struct symbolic_address frame; stack_reader_next(&reader, &frame);)
        if (frame.module && is_runtime_file(run, frame.module, "python-present"))
            return !is_pools || !is_runtime_file(run, frame.module, "python-block");
    return false;
}

/* Every stack ends in the allocator, which does not tell one from another. */
static struct path *above_allocator(const struct script_run *run, struct path *end, bool is_go)
{
    for (struct path *path = end; path->routine && path->routine->kind == ROUTINE_USER; path = path->parent) {
        const struct routine *routine = path->routine;
        bool is_allocator = is_go ? string_starts_with(routine->name, "runtime.")
                                  : is_runtime_file(run, routine->module, NULL) || !*routine->module ||
                                        *routine->module == '[' || *routine->name == '[' ||
                                        string_starts_with(routine->module, "libc.so") ||
                                        string_starts_with(routine->module, "ld-musl");
        if (routine->is_in_script || !is_allocator)
            return path;
    }
    return end;
}

static struct late_type **late_types_of(struct collector *collector, const struct value *keys)
{
    const uint64_t key[] = {keys[KEY_PROCESS].integer, keys[KEY_HASH].integer};
    return (struct late_type **)table_slot(&collector->late_types, &collector->run->arena, key, sizeof key);
}

static void gather_late_types(struct collector *collector)
{
    struct arena *arena = &collector->run->arena;
    struct aggregate_table table = trace_aggregation(collector->run->trace, "@types", arena);
    for (const struct aggregate_row *row = table.rows; row < table.rows + table.row_count; row++) {
        struct late_type **first = late_types_of(collector, row->keys);
        struct late_type type = {(const char *)row->keys[KEY_TYPE].bytes,
                                 tally_result(row->cells->tally, AGGREGATE_SUM),
                                 row->keys[KEY_IS_ELSEWHERE].integer != 0, *first};
        *first = arena_copy(arena, &type, sizeof type);
    }
}

static struct path *loop_beside(struct profile *profile, struct path *path, struct arena *arena)
{
    if (!path->routine)
        return path;
    const char *label = arena_format(arena, "[a loop with %s]", path->routine->name);
    return profile_step(profile, path->parent, routines_intern(&profile->routines, ROUTINE_LABEL, "", label));
}

static void add_row(struct collector *collector, const struct value *keys, uint64_t bytes)
{
    struct script_run *run = collector->run;
    SCOPED(arena_free) struct arena arena = {0};
    const struct managed_runtime *runtime = managed_runtime_named((const char *)keys[KEY_RUNTIME].bytes);
    if (!runtime && !counts_for_python(run, keys))
        return;
    struct managed_event event = {EVENT_ALLOCATION,
                                  .type = keys[KEY_TYPE].length ? (const char *)keys[KEY_TYPE].bytes : NULL};
    if (runtime && runtime->events && runtime->events->complete)
        runtime->events->complete(&event, &(struct strings){0}, &arena);
    struct namer namer = trace_namer(run->trace);
    struct path *root = root_of(run, (pid_t)keys[KEY_PROCESS].integer, (const char *)keys[KEY_NAME].bytes);
    struct path *end = stack_keys_walk(&run->profile, root, &namer, &keys[KEY_STACK], 1);
    end = above_allocator(run, end, runtime && string_equals(runtime->language, "Go"));
    for (struct late_type *type = *late_types_of(collector, keys); type; type = type->next) {
        uint64_t share = smaller(type->bytes, bytes);
        if (share)
            charge(collector, type->is_elsewhere ? loop_beside(&run->profile, end, &arena) : end, type->name, share);
        type->bytes -= share;
        bytes -= share;
    }
    if (bytes)
        charge(collector, end, event.type, bytes);
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct collector *collector = context;
    if (firing->action_count)
        run_runtimes_take_process(&collector->runtimes, (pid_t)firing->actions->values->integer);
    return NULL;
}

static void on_late_probe(void *context, const struct probe *probe, __attribute__((unused)) const struct module *module,
                          __attribute__((unused)) uint64_t address)
{
    struct collector *collector = context;
    run_runtimes_take_probe(&collector->runtimes, probe);
}

static const struct managed_runtime *python_among(const struct run_runtimes *runtimes)
{
    VECTOR_EACH(runtime, &runtimes->seen)
        if (string_equals((*runtime)->language, "Python"))
            return *runtime;
    return NULL;
}

static void tell_of_engine(struct collector *collector)
{
    if (collector->has_told_of_engine || !collector->run->request.lacks_frequent_probes ||
        !python_among(&collector->runtimes))
        return;
    collector->has_told_of_engine = true;
    warn_user(&collector->run->warner,
              "uprobes are too slow for Python's small objects and types; give -x engine=process, "
              "and for a container run Fathom inside it");
}

static void tell_of_unused_pools(struct collector *collector)
{
    static const char sentence[] =
        "Python took nothing from its pools; if it has PYTHONMALLOC=mimalloc, its objects cannot be seen";
    struct script_run *run = collector->run;
    const struct managed_runtime *python = python_among(&collector->runtimes);
    if (!python || !run_runtimes_offer(&collector->runtimes, python, FACT_SMALL_ALLOCATIONS) ||
        trace_aggregation(run->trace, "@pooled", &run->arena).row_count)
        return;
    VECTOR_PUSH(&run->arena, &collector->runtimes.lacks, sentence);
    warn_user(&run->warner, "%s", sentence);
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct collector *collector = context;
    run_runtimes_poll(&collector->runtimes);
    tell_of_engine(collector);
    script_run_progress(collector->run, elapsed, "profiling", 0, "");
    return true;
}

static const char *join_lacks(const struct run_runtimes *runtimes, struct arena *arena)
{
    SCOPED(text_free) struct text lines = {0};
    VECTOR_EACH(lack, &runtimes->lacks)
        text_format(&lines, "%s%s", lines.length ? "\n" : "", *lack);
    return lines.length ? arena_string(arena, lines.bytes) : NULL;
}

struct error *allocations_run(struct script_run *run, bool names_callers)
{
    run->profile.has_processes = targets_are_many(&run->targets);
    run->profile.unit = "bytes";
    struct collector *collector = ARENA_NEW(&run->arena, struct collector);
    *collector = (struct collector){run, names_callers};
    collector->runtimes =
        (struct run_runtimes){run,
                              1 << EVENT_ALLOCATION,
                              1 << FACT_ALLOCATIONS | 1 << FACT_SMALL_ALLOCATIONS | 1 << FACT_ALLOCATED_TYPES,
                              {take_event, .context = collector}};
    TRY(run_runtimes_open(&collector->runtimes, "profile.d", allocations_script(&run->targets, &run->arena)));
    static const char *const arrays[] = {"py_pooled", "node_collections", NULL};
    run->request.arrays_of_processes = run->profile.has_processes ? arrays : NULL;
    run->request.is_frequent = allocations_probe_is_frequent;
    struct error *error = script_run_execute(
        run, &(struct trace_observer){on_firing, on_progress, collector, .late_probe = on_late_probe});
    run_runtimes_finish(&collector->runtimes);
    TRY(error);
    if (!collector->runtimes.seen.count)
        return error_advise(error_new("no runtime of Python, Java, .NET, Node or Go was seen"),
                            "if a child has one, give -x follow; for a native heap, use fathom leaks");

    tell_of_unused_pools(collector);
    gather_late_types(collector);
    struct aggregate_table table = trace_aggregation(run->trace, "@stacks", &run->arena);
    for (size_t index = 0; index < table.row_count; index++)
        add_row(collector, table.rows[index].keys, tally_result(table.rows[index].cells->tally, AGGREGATE_SUM));
    if (table.overflow)
        charge(collector, root_of(run, 0, OVERFLOW_LABEL), OVERFLOW_LABEL,
               tally_result(table.overflow->cells->tally, AGGREGATE_SUM));
    struct namer namer = trace_namer(run->trace);
    stack_keys_find_sources(&run->profile, &namer);
    run->losses += collector->runtimes.losses;
    run->limits = join_lacks(&collector->runtimes, &run->arena);
    profile_finish(&run->profile);
    if (!run->profile.root.total)
        warn_user(&run->warner, "no samples were taken: the target allocated little, or ended too soon");
    return NULL;
}
