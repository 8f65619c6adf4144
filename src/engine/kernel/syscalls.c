/* The probes of system calls: one program as any call begins and one as it ends, each with a table by number. */
#include "engine/kernel/state.h"

#include <bpf/bpf.h>

static const enum site_kind syscall_kinds[] = {SITE_SYSCALL_ENTRY, SITE_SYSCALL_RETURN};

/* Puts the routes of one call before its own probe, which may be 0, and returns what the table is to hold. */
static uint32_t add_routes(const struct plan *plan, const struct call_route *first, uint32_t own_probe)
{
    struct rt_call_route rows[RT_CALL_ROUTES] = {0};
    size_t count = 0;
    VECTOR_EACH(route, &plan->call_routes)
        if (route->side == first->side && route->number == first->number && count < RT_CALL_ROUTES - 1)
            rows[count++] = route->row;
    rows[count] = (struct rt_call_route){.probe = own_probe, .operands = {1, 2, 3, 4, 5, 6}};
    return storage_add(&plan->compilation->storage, rows, sizeof rows) + RT_CALL_IS_ROUTED;
}

uint32_t syscalls_add_tables(struct kernel_engine *engine)
{
    const struct plan *plan = engine->setup.plan;
    uint32_t tables[COUNT_OF(syscall_kinds)][RT_SYSCALLS] = {0};
    bool has_probes = false;
    for (size_t index = 0; index < COUNT_OF(syscall_kinds); index++) {
        struct enabled_probes probes = probes_of_kind(engine, syscall_kinds[index]);
        uint32_t *table = tables[index];
        has_probes |= probes.count > 0;
        VECTOR_EACH(enabled, &probes)
            VECTOR_EACH(site, &(*enabled)->probe->sites)
                if (site->syscall_number < RT_SYSCALLS)
                    table[site->syscall_number] = (*enabled)->offset;
        VECTOR_EACH(route, &plan->call_routes)
            if (route->side == syscall_kinds[index] && route->number < RT_SYSCALLS &&
                !(table[route->number] & RT_CALL_IS_ROUTED))
                table[route->number] = add_routes(plan, route, table[route->number]);
    }
    return has_probes ? storage_add(&plan->compilation->storage, tables, sizeof tables) : 0;
}

static bool tracepoint_can_sleep(const char *tracepoint)
{
    const struct program_request request = {.type = BPF_PROG_TYPE_RAW_TRACEPOINT, .can_sleep = true};
    SCOPED(descriptor_close) int program = load_trial(&request);
    SCOPED(descriptor_close) int link = program < 0 ? -1 : bpf_raw_tracepoint_open(tracepoint, program);
    return link >= 0;
}

static struct error *attach_syscalls(struct kernel_engine *engine, const struct enabled_probes *probes,
                                     uint32_t dispatch, const char *entry, const char *tracepoint)
{
    if (probes->count == 0)
        return NULL;
    struct program_request request = {
        .entry = entry,
        .service = plan_service(engine->setup.plan, probes, &engine->arena),
        .dispatch = dispatch,
        .source_detail = engine->setup.plan->call_routes.count, /* whether there are any */
    };
    request.can_sleep = request.service.needs & NEED_USER_MEMORY && tracepoint_can_sleep(tracepoint);
    return tracepoint_attach(engine, request, tracepoint);
}

struct error *syscalls_attach(struct kernel_engine *engine, uint32_t dispatch)
{
    const struct enabled_probes entries = probes_of_kind(engine, SITE_SYSCALL_ENTRY);
    struct enabled_probes at_exit = probes_of_kind(engine, SITE_SYSCALL_RETURN);
    if (!entries.count || !at_exit.count) {
        TRY(attach_syscalls(engine, &entries, dispatch, "rt_on_syscall_entry", "sys_enter"));
        return attach_syscalls(engine, &at_exit, dispatch, "rt_on_syscall_return", "sys_exit");
    }
    VECTOR_EACH(entry, &entries)
        VECTOR_PUSH(&engine->arena, &at_exit, *entry);
    TRY(maps_create_call_states(engine));
    TRY(attach_syscalls(engine, &entries, dispatch, "rt_on_paired_entry", "sys_enter"));
    return attach_syscalls(engine, &at_exit, dispatch, "rt_on_paired_return", "sys_exit");
}
