#include "trace/stacks/stack_tables.h"

#include "base/clock.h"
#include "base/target_fs.h"
#include "image/kernel/kernel_image.h"
#include "lang/builtin.h"
#include "managed/runtimes.h"
#include "target/process/live_space.h"
#include "target/process/processes.h"
#include "target/symbols/locations.h"
#include "target/symbols/perf_maps.h"
#include "trace/stacks/user_addresses.h"

#include <fcntl.h>
#include <stdlib.h>

enum { SPARE_FOR_LIBRARIES = 4 << 20, SPARE_FOR_PROGRAMS = 12 << 20 };

/* The buffers are not read meanwhile. */
#define LONGEST_SERVICE (20 * MILLISECOND)
#define LONGEST_LAUNCH (3 * SECOND)

struct stack_tables {
    struct shared_tables shared;
    const struct host *host;
    const struct program *program;
    /* The rest are there only if the program records user addresses. */
    struct unwind_tables *unwind_tables;
    struct jit_processes *jits;
    struct user_addresses addresses;
    struct {
        pid_t id; /* or 0 */
        uint64_t deadline;
        size_t module_count;
    } launcher; /* a process that is about to load a runtime and its libraries */
};

static bool is_tracing_function(const char *name)
{
    return string_starts_with(name, "bpf_trace_run") || string_starts_with(name, "__bpf_trace_") ||
           string_starts_with(name, "__traceiter_");
}

/* The kernel and its modules lie within the last 2 GB, so the low half of an address tells it. */
static void add_tracing_code(struct stack_tables *tables)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct symbol_bounds bounds = kernel_image_bounds(tables->host->kernel, is_tracing_function, &temporary);
    uint32_t *halves = ARENA_ARRAY(&temporary, uint32_t, bounds.count);
    for (size_t index = 0; index < bounds.count; index++)
        halves[index] = (uint32_t)bounds.items[index];
    uint32_t offset = bounds.count ? storage_add(tables->shared.storage, halves, bounds.count * sizeof *halves) : 0;
    struct rt_stacks *stacks =
        (struct rt_stacks *)(tables->shared.storage->data.bytes + tables->shared.storage->stacks);
    stacks->tracing_code = offset;
    stacks->tracing_code_count = bounds.count;
}

/* Probes in a process that walk no stack need no tables. */
static struct unwind_tables *tables_for_lists(const struct stack_tables *tables)
{
    return tables->program->needs & NEED_USER_STACK ? tables->unwind_tables : NULL;
}

/* Probes in the kernel find these files without having told of them, even if they are deleted by then. */
static void offer_file(struct stack_tables *tables, const struct module *module, bool makes_tables)
{
    struct stat status;
    if (!module->image || fstat(elf_image_descriptor(module->image), &status) < 0)
        return;
    const struct rt_file_status known = {status.st_ino, status.st_size, nanoseconds_of(status.st_mtim),
                                         nanoseconds_of(status.st_ctim)};
    struct code_file *file = code_files_add_module(tables->host->symbolizer->files,
                                                   module->is_vdso ? RT_KEY_OF_VDSO : rt_file_key(&known, 0), module);
    if (makes_tables)
        unwind_tables_make_whole(tables->unwind_tables, file);
    unwind_tables_offer(tables->unwind_tables, file);
}

static void offer_files(struct stack_tables *tables, const struct space *space, bool makes_tables)
{
    VECTOR_EACH(module, space_modules(space))
        offer_file(tables, *module, makes_tables);
}

/* A copy of a stack is of limited size, and its code may be gone when it is read. So the table of a runtime that a
 * launcher will load is made beforehand, and those of its libraries as soon as they are seen. Returns whether there is
 * one. */
static bool expect_runtime(struct stack_tables *tables, struct process *member)
{
    SCOPED(arena_free) struct arena arena = {0};
    VECTOR_EACH(each, space_modules(process_space(member))) {
        struct module module = {managed_file_to_come(&arena, *each), .target_fs = (*each)->target_fs};
        int descriptor = module.path ? target_fs_open(module.target_fs, SIDE_TARGET, module.path, 0) : -1;
        if (descriptor < 0)
            continue;
        error_free(elf_image_open(processes_pool(tables->host->processes), descriptor, module.path, &module.image));
        module.name = basename(module.path);
        const struct managed_runtime *runtime = module.image ? managed_jit_in(&module) : NULL;
        if (runtime && runtime->jit->prepare)
            runtime->jit->prepare(module.image);
        offer_file(tables, &module, true);
        elf_image_close(module.image);
        tables->launcher.id = process_id(member);
        return true;
    }
    return false;
}

static void watch_launcher(struct stack_tables *tables)
{
    tables->launcher.deadline = tables->launcher.deadline ?: clock_now() + LONGEST_LAUNCH;
    const struct space *space = jit_processes_watch(tables->jits, tables->launcher.id);
    if (space && space_modules(space)->count != tables->launcher.module_count) {
        tables->launcher.module_count = space_modules(space)->count;
        offer_files(tables, space, true);
    }
    if (clock_now() > tables->launcher.deadline)
        tables->launcher.id = 0;
}

/* Go's threads go from one stack to another, so a walk could not be finished from a copy of one. And an interpreter is
 * found only by a walk that comes to it. */
static bool must_walk_at_once(const struct stack_tables *tables, const struct space *space)
{
    VECTOR_EACH(module, space_modules(space))
        if ((*module)->image &&
            (elf_image_is_go((*module)->image) || managed_codes_add_file(tables->addresses.managed, *module)))
            return true;
    return false;
}

static bool has_jit(const struct space *space)
{
    VECTOR_EACH(module, space_modules(space))
        if (managed_jit_in(*module))
            return true;
    return false;
}

/* BEGIN and END fire in the tracer, and most other processes have the same C library. */
static void offer_own_files(struct stack_tables *tables)
{
    SCOPED(descriptor_close) int directory = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct space *space = live_space_create(directory, &tables->host->symbolizer->pool);
    error_free(space_refresh(space));
    offer_files(tables, space, true);
    space_destroy(space);
}

static bool has_probe(const struct plan *plan, bool (*test)(const struct enabled_probe *probe))
{
    VECTOR_EACH(enabled, &plan->probes)
        if (test(*enabled))
            return true;
    return false;
}

static bool may_fire_in_bursts(const struct enabled_probe *probe)
{
    return enabled_kind(probe) > SITE_ERROR && enabled_kind(probe) != SITE_SAMPLE;
}

/* Samples come slowly enough for the tracer to make tables as they are needed. */
static void prepare_for_users(struct stack_tables *tables, const struct plan *plan)
{
    const struct program *program = tables->program;
    struct symbolizer *symbolizer = tables->host->symbolizer;
    shared_tables_set(&tables->shared, offsetof(struct rt_stacks, start_time), clock_read(CLOCK_REALTIME), true);
    struct mapping_lists *lists = mapping_lists_create(&tables->shared, symbolizer);
    tables->jits = jit_processes_create(&tables->shared, tables->host->processes, tables->host->warner);
    struct managed_codes *managed = program->needs & NEED_MANAGED_FRAMES
                                        ? managed_codes_create(&tables->shared, tables->jits, tables->host->warner)
                                        : NULL;
    tables->unwind_tables = unwind_tables_create(&tables->shared, managed, tables->host->warner);
    struct stack_copies *copies = stack_copies_create(symbolizer->files, tables->unwind_tables, tables->jits, managed,
                                                      program->needs & NEED_WHOLE_TABLES);
    tables->addresses =
        (struct user_addresses){symbolizer, lists, copies, .options = program->options, .managed = managed};

    bool walks = program->needs & NEED_USER_STACK;
    bool makes_tables = walks && (program->needs & NEED_WHOLE_TABLES || has_probe(plan, may_fire_in_bursts));
    struct process *member = NULL;
    for (size_t index = 0; (member = processes_at(tables->host->processes, index)); index++) {
        perf_maps_add_member(symbolizer->perf_maps, member, false);
        const struct space *space = process_space(member);
        bool runs_jit = walks && (has_jit(space) || expect_runtime(tables, member));
        offer_files(tables, space, makes_tables || runs_jit || (walks && must_walk_at_once(tables, space)));
        if (runs_jit)
            jit_processes_add(tables->jits, process_id(member));
    }
    if (has_probe(plan, enabled_is_in_process))
        mapping_lists_refresh(lists, tables_for_lists(tables));
    else if (program->needs & NEED_WHOLE_TABLES)
        offer_own_files(tables);
    bool has_most = makes_tables && processes_at(tables->host->processes, 0);
    uint64_t usual = has_most ? SPARE_FOR_LIBRARIES : SPARE_FOR_PROGRAMS;
    unwind_tables_reserve(tables->unwind_tables, walks ? program->options->unwindsize ?: usual : 0);
}

struct stack_tables *stack_tables_create(const struct plan *plan, const struct host *host,
                                         const struct engines *engines)
{
    const struct program *program = plan->compilation->program;
    if (!(program->needs & (NEED_USER_MAPPINGS | NEED_KERNEL_STACK)))
        return NULL;
    struct stack_tables *tables = memory_allocate(1, sizeof *tables);
    *tables = (struct stack_tables){{&plan->compilation->storage, engines}, host, program};
    tables->shared.storage->stacks = shared_tables_reserve(&tables->shared, sizeof(struct rt_stacks)).start;
    if (program->needs & NEED_KERNEL_STACK)
        add_tracing_code(tables);
    if (program->needs & NEED_USER_MAPPINGS)
        prepare_for_users(tables, plan);
    return tables;
}

static bool has_users(const struct stack_tables *tables)
{
    return tables && tables->unwind_tables;
}

struct error *stack_tables_start(struct stack_tables *tables, int *wakeups)
{
    *wakeups = -1;
    if (!has_users(tables))
        return NULL;
    struct user_addresses *addresses = &tables->addresses;
    VECTOR_EACH(engine, tables->shared.engines)
        if ((*engine)->notices)
            TRY(notices_create(*engine, addresses->symbolizer, tables->unwind_tables, addresses->copies,
                               &addresses->notices));
    *wakeups = notices_descriptor(addresses->notices);
    return NULL;
}

void stack_tables_destroy(struct stack_tables *tables)
{
    if (has_users(tables)) {
        notices_destroy(tables->addresses.notices);
        stack_copies_destroy(tables->addresses.copies);
        mapping_lists_destroy(tables->addresses.lists);
        managed_codes_destroy(tables->addresses.managed);
        jit_processes_destroy(tables->jits);
        user_addresses_free(&tables->addresses);
        unwind_tables_destroy(tables->unwind_tables);
    }
    free(tables);
}

void stack_tables_serve(struct stack_tables *tables)
{
    if (!has_users(tables))
        return;
    notices_serve(tables->addresses.notices, clock_now() + LONGEST_SERVICE);
    if (tables->launcher.id)
        watch_launcher(tables);
    jit_processes_serve(tables->jits);
    managed_codes_serve(tables->addresses.managed);
    stack_copies_serve(tables->addresses.copies, clock_now() + LONGEST_SERVICE);
    mapping_lists_serve(tables->addresses.lists, tables_for_lists(tables));
    perf_maps_poll(tables->host->symbolizer->perf_maps);
}

void stack_tables_update(struct stack_tables *tables, struct process *member)
{
    if (has_users(tables))
        mapping_lists_update(tables->addresses.lists, tables_for_lists(tables), member);
}

static void mark_stack(void *locations, const struct value *stack)
{
    for (struct cursor words = cursor_over(stack->bytes, stack->length * sizeof(uint64_t)); words.left;)
        locations_mark(locations, cursor_integer(&words, sizeof(uint64_t)));
}

void stack_tables_review(struct stack_tables *tables, const struct aggregates *aggregates)
{
    if (!has_users(tables))
        return;
    const struct symbolizer *symbolizer = tables->host->symbolizer;
    if (shared_tables_reach_processes(&tables->shared))
        mapping_lists_refresh(tables->addresses.lists, tables_for_lists(tables));
    bool is_any_closing = code_files_review(symbolizer->files);
    const struct code_file *file = NULL;
    for (size_t index = 0; (file = code_files_at(symbolizer->files, index)); index++)
        if (file->is_withdrawn)
            unwind_tables_withdraw(tables->unwind_tables, file);
    jit_processes_review(tables->jits);
    managed_codes_review(tables->addresses.managed);
    notices_forget_told(tables->addresses.notices);
    if (locations_are_too_many(symbolizer->locations)) {
        aggregates_visit_user_stacks(aggregates, mark_stack, symbolizer->locations);
        locations_sweep(symbolizer->locations);
    }
    if (is_any_closing) {
        const struct options *options = tables->program->options;
        locations_leave_files(symbolizer->locations,
                              options->lines && !options->noresolve ? NAME_WITH_SOURCE : NAME_OF_FUNCTION);
        code_files_close_some(symbolizer->files);
    }
    unwind_tables_review(tables->unwind_tables);
}

const struct firing *stack_tables_locate_firing(struct stack_tables *tables, const struct firing *firing)
{
    return has_users(tables) ? user_addresses_in_firing(&tables->addresses, firing) : firing;
}

const struct aggregate_delta *stack_tables_locate_key(struct stack_tables *tables, const struct aggregate_delta *delta)
{
    return has_users(tables) ? user_addresses_in_key(&tables->addresses, delta) : delta;
}

struct imprecision stack_tables_imprecision(const struct stack_tables *tables)
{
    return tables ? tables->addresses.imprecision : (struct imprecision){0};
}
