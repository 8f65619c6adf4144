/* The tables and the hidden programs that some probes on tracepoints rest on: see probe/sources.h. */
#include "engine/kernel/state.h"

#include "probe/sources.h"

#include <netinet/in.h>
#include <sys/syscall.h>

_Static_assert((int)OPERAND_FIRST == RT_OPERAND_FIRST && (int)OPERAND_RESULT == RT_OPERAND_RESULT &&
                   (int)OPERAND_CURRENT_DIRECTORY == RT_OPERAND_CURRENT_DIRECTORY,
               "the tables of calls hold these as they are");

struct sources {
    struct table call_tables; /* the offset of each, by the address of its list */
    const struct call_operands *priority_calls;
    bool has_lock_waits, has_io_waits, has_received_segments;
};

static const struct call_operands socket_calls[] = {
    {SYS_connect, OPERAND_FIRST},     {SYS_listen, OPERAND_FIRST},    {SYS_shutdown, OPERAND_FIRST},
    {SYS_read, OPERAND_FIRST},        {SYS_readv, OPERAND_FIRST},     {SYS_recvfrom, OPERAND_FIRST},
    {SYS_recvmsg, OPERAND_FIRST},     {SYS_recvmmsg, OPERAND_FIRST},  {SYS_write, OPERAND_FIRST},
    {SYS_writev, OPERAND_FIRST},      {SYS_sendto, OPERAND_FIRST},    {SYS_sendmsg, OPERAND_FIRST},
    {SYS_sendmmsg, OPERAND_FIRST},    {SYS_sendfile, OPERAND_FIRST},  {SYS_setsockopt, OPERAND_FIRST},
    {SYS_getsockname, OPERAND_FIRST}, {SYS_epoll_ctl, OPERAND_THIRD}, {0},
};

static uint32_t add_table(struct kernel_engine *engine, const void *bytes, size_t size)
{
    return storage_add(&engine->setup.plan->compilation->storage, bytes, size);
}

static void add_call_table(struct kernel_engine *engine, const struct call_operands *calls)
{
    void **offset = table_slot(&engine->sources->call_tables, &engine->arena, &calls, sizeof(void *));
    if (*offset)
        return;
    struct rt_listed_call table[RT_SYSCALLS] = {0};
    for (const struct call_operands *call = calls; call->handle; call++)
        table[call->number] = (struct rt_listed_call){call->handle, call->path};
    *offset = arena_copy(&engine->arena, &(uint32_t){add_table(engine, table, sizeof table)}, sizeof(uint32_t));
}

static uint32_t call_table(const struct kernel_engine *engine, const struct call_operands *calls)
{
    return *(const uint32_t *)table_find(&engine->sources->call_tables, &calls, sizeof(void *));
}

static unsigned needs_of(const struct kernel_engine *engine)
{
    return engine->setup.plan->compilation->program->needs;
}

void sources_add_tables(struct kernel_engine *engine)
{
    struct sources *sources = engine->sources = ARENA_NEW(&engine->arena, struct sources);
    bool has_notes = needs_of(engine) & NEED_SOCKET_USERS;
    struct enabled_probes probes = probes_of_kind(engine, SITE_TRACEPOINT);
    VECTOR_EACH(enabled, &probes) {
        const struct tracepoint_site *site = &(*enabled)->probe->sites.items[0].tracepoint;
        if (site->calls)
            add_call_table(engine, site->calls);
        if (site->source == SOURCE_PRIORITY_CALL)
            sources->priority_calls = site->calls;
        sources->has_lock_waits |= site->source == SOURCE_LOCK_WAIT;
        sources->has_io_waits |= site->source == SOURCE_IO_WAIT;
        sources->has_received_segments |= site->source == SOURCE_PACKET_RECEIVED && site->protocol == IPPROTO_TCP;
        has_notes |= site->source == SOURCE_IO_WAIT || (site->source == SOURCE_PACKET_RECEIVED && site->protocol);
    }
    if (needs_of(engine) & NEED_SOCKET_USERS)
        add_call_table(engine, socket_calls);
    if (sources->has_lock_waits || sources->priority_calls || needs_of(engine) & NEED_AWAITED_LOCKS)
        engine->waits =
            add_table(engine, ARENA_ARRAY(&engine->arena, struct rt_wait, RT_WAITS), RT_WAITS * sizeof(struct rt_wait));
    if (has_notes)
        engine->notes =
            add_table(engine, ARENA_ARRAY(&engine->arena, struct rt_note, RT_NOTES), RT_NOTES * sizeof(struct rt_note));
}

void sources_describe(const struct kernel_engine *engine, const struct tracepoint_site *site,
                      struct program_request *request)
{
    static const char *const entries[] = {
        [SOURCE_PLAIN] = "rt_on_tracepoint",          [SOURCE_IO_WAIT] = "rt_on_tracepoint",
        [SOURCE_LOCK_WAIT] = "rt_on_wait_end",        [SOURCE_CALL_ENTRY] = "rt_on_listed_entry",
        [SOURCE_CALL_RETURN] = "rt_on_listed_return", [SOURCE_PRIORITY_CALL] = "rt_on_priority_return",
        [SOURCE_PACKET_SENT] = "rt_on_packet_sent",   [SOURCE_PACKET_RECEIVED] = "rt_on_packet_received",
    };
    request->entry = entries[site->source];
    request->source_detail = site->calls ? call_table(engine, site->calls) : site->protocol;
}

static struct error *attach(struct kernel_engine *engine, const char *entry, const char *tracepoint,
                            const struct call_operands *calls)
{
    struct program_request request = {.entry = entry, .is_hidden = true};
    request.source_detail = calls ? call_table(engine, calls) : 0;
    return tracepoint_attach(engine, request, tracepoint);
}

struct error *sources_attach_before(struct kernel_engine *engine)
{
    if (engine->sources->has_io_waits) {
        TRY(attach(engine, "rt_on_switch_from_io", "sched_switch", NULL));
        TRY(attach(engine, "rt_on_request_queued", "block_rq_insert", NULL));
        TRY(attach(engine, "rt_on_request_issued", "block_rq_issue", NULL));
    }
    if (engine->sources->has_received_segments) {
        TRY(attach(engine, "rt_on_sender_seen", "net_dev_queue", NULL));
        TRY(attach(engine, "rt_on_socket_seen", "inet_sock_set_state", NULL));
        TRY(attach(engine, "rt_on_socket_seen", "tcp_probe", NULL));
    }
    if (needs_of(engine) & NEED_SOCKET_USERS)
        TRY(attach(engine, "rt_on_socket_use", "sys_enter", socket_calls));
    return NULL;
}

/* What ends a wait is attached before what begins one, so that no slot is left taken. */
struct error *sources_attach_after(struct kernel_engine *engine)
{
    if (engine->sources->has_lock_waits) {
        TRY(attach(engine, "rt_on_wait_over", "contention_end", NULL));
        TRY(attach(engine, "rt_on_wait_begin", "contention_begin", NULL));
    }
    if (needs_of(engine) & NEED_AWAITED_LOCKS) {
        TRY(attach(engine, "rt_on_lock_sleep_end", "contention_end", NULL));
        TRY(attach(engine, "rt_on_lock_sleep_begin", "contention_begin", NULL));
    }
    if (engine->sources->priority_calls)
        TRY(attach(engine, "rt_on_priority_call", "sys_enter", engine->sources->priority_calls));
    return NULL;
}
