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

void syscalls_add_tables(struct kernel_engine *engine, uint32_t dispatch[2])
{
    const struct plan *plan = engine->setup.plan;
    for (size_t index = 0; index < COUNT_OF(syscall_kinds); index++) {
        struct enabled_probes probes = probes_of_kind(engine, syscall_kinds[index]);
        uint32_t table[RT_SYSCALLS] = {0};
        VECTOR_EACH(enabled, &probes)
            VECTOR_EACH(site, &(*enabled)->probe->sites)
                if (site->syscall_number < RT_SYSCALLS)
                    table[site->syscall_number] = (*enabled)->offset;
        VECTOR_EACH(route, &plan->call_routes)
            if (route->side == syscall_kinds[index] && route->number < RT_SYSCALLS &&
                !(table[route->number] & RT_CALL_IS_ROUTED))
                table[route->number] = add_routes(plan, route, table[route->number]);
        dispatch[index] = probes.count ? storage_add(&plan->compilation->storage, table, sizeof table) : 0;
    }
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

/* Programs on one tracepoint run in the order in which they were attached. */
struct error *syscalls_attach(struct kernel_engine *engine, const uint32_t dispatch[2])
{
    const struct enabled_probes entries = probes_of_kind(engine, SITE_SYSCALL_ENTRY);
    const struct enabled_probes returns = probes_of_kind(engine, SITE_SYSCALL_RETURN);
    if (entries.count && returns.count) {
        TRY(maps_create_call_states(engine));
        TRY(attach_syscalls(engine, &entries, dispatch[0], "rt_on_paired_entry", "sys_enter"));
        TRY(attach_syscalls(engine, &entries, dispatch[0], "rt_on_denied_call", "sys_exit"));
    } else {
        TRY(attach_syscalls(engine, &entries, dispatch[0], "rt_on_syscall_entry", "sys_enter"));
    }
    return attach_syscalls(engine, &returns, dispatch[1], "rt_on_syscall_return", "sys_exit");
}
