#include "engine/process/follow/queries.h"

#include "base/clock.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/patch/mappings.h"
#include "target/process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static bool read_from(pid_t thread, uint64_t address, void *bytes, size_t length)
{
    const struct iovec local = {bytes, length};
    const struct iovec remote = {(void *)address, length}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_readv(thread, &local, 1, &remote, 1, 0) == (ssize_t)length;
}

/* This is checked after the read, since the process may run a set-user-id program at any moment. */
static bool has_cause_to_ask(const struct query_client *query_client, pid_t thread)
{
    struct rt_restrictions restrictions[2];
    char path[80];
    char name[sizeof CODE_MAPPING_NAME] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, query_client->code,
                   query_client->gate);
    return read_from(thread, query_client->gate + offsetof(struct rt_gate, lasting), restrictions,
                     sizeof restrictions) &&
           restrictions[0].imposed | restrictions[1].imposed && readlink(path, name, sizeof name - 1) > 0 &&
           string_equals(name, CODE_MAPPING_NAME);
}

/* The CPU time of a thread that is running is as of the last tick. */
static uint64_t read_from_proc(const struct rt_call *call, pid_t thread, uint8_t *bytes)
{
    static const char *const labels[] = {"\nPPid:", "\nUid:", "\nGid:"};
    const char *name = call->reason == RT_QUERY_NAME        ? "comm"
                       : call->reason == RT_QUERY_CPU_CLOCK ? "schedstat"
                                                            : "status";
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    SCOPED(text_free) struct text text = {0};
    error_free(procfs_read_thread(directory, thread, name, &text));
    if (!text.length)
        return RT_NO_ANSWER;
    if (call->reason == RT_QUERY_CPU_CLOCK)
        return strtoull(text.bytes, NULL, 10);
    if (call->reason != RT_QUERY_NAME)
        return procfs_number(&text, labels[call->reason - RT_QUERY_PARENT]);
    memcpy(bytes, text.bytes, smaller(text.length - 1, call->size));
    return true;
}

/* A child of vfork() has its own id but its parent's gate, and is answered about its parent. */
static uint64_t answer_query(struct process_engine *engine, const struct rt_call *call)
{
    uint8_t bytes[PAGE_BYTES];
    struct query_client query_client;
    if (call->reason == RT_QUERY_CLOCK)
        return clock_now();
    if (call->reason > RT_QUERY_CPU_CLOCK || call->size > sizeof bytes ||
        !query_clients_find(&engine->tracees.query_clients, (pid_t)call->process, &query_client) ||
        (uint64_t)(uint32_t)call->number + call->size > engine->engine.layout.memory_size)
        return RT_NO_ANSWER;
    pid_t thread =
        tgkill(query_client.process, (pid_t)call->thread, 0) == 0 ? (pid_t)call->thread : query_client.process;
    memset(bytes, 0, call->size);
    uint64_t answer = call->reason == RT_QUERY_READ ? read_from(thread, call->address, bytes, call->size)
                                                    : read_from_proc(call, thread, bytes);
    if (call->reason == RT_QUERY_READ && !has_cause_to_ask(&query_client, thread))
        return RT_NO_ANSWER;
    memcpy(engine->engine.memory + (uint32_t)call->number, bytes, call->size);
    return answer;
}

bool queries_answer(struct process_engine *engine)
{
    bool has_other_calls = false;
    for (struct rt_call *shared = engine->mailbox->calls; shared < engine->mailbox->calls + RT_CALLS; shared++) {
        struct rt_call call;
        if (!mailbox_peek(shared, &call))
            continue;
        has_other_calls |= call.reason < RT_QUERY_READ;
        if (call.reason >= RT_QUERY_READ && mailbox_take(shared, &call))
            mailbox_answer(shared, &call, answer_query(engine, &call));
    }
    return has_other_calls;
}
