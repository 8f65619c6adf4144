#include "engine/kernel/uprobes/mapping_events.h"

#include "base/text.h"
#include "engine/kernel/state.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAGES_FOR_CPU = 32 };

struct mapping_events {
    int map; /* which libbpf wants, though no program writes to it */
    struct perf_buffer *buffer;
    long cpus; /* that were online when that was made */
    void (*take)(void *context, const struct mapping_event *event);
    void *context;
    bool is_whole;
};

/* PERF_RECORD_MMAP2 */
struct mapping_record {
    struct perf_event_header header;
    uint32_t process, thread;
    uint64_t address, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

static enum bpf_perf_event_ret take_record(void *context, __attribute__((unused)) int cpu,
                                           struct perf_event_header *header)
{
    struct mapping_events *events = context;
    const struct mapping_record *record = (const struct mapping_record *)header;
    events->is_whole &= header->type != PERF_RECORD_LOST;
    if (header->type == PERF_RECORD_MMAP2 && record->process && record->inode &&
        !string_starts_with(record->path, "/memfd:"))
        events->take(events->context, &(struct mapping_event){(pid_t)record->process, record->inode, record->path});
    return LIBBPF_PERF_EVENT_CONT;
}

static void open_buffer(struct mapping_events *events)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .mmap = true,
                                         .mmap2 = true};
    perf_buffer__free(events->buffer);
    events->cpus = sysconf(_SC_NPROCESSORS_ONLN);
    events->buffer = perf_buffer__new_raw(events->map, PAGES_FOR_CPU, &attributes, take_record, events, NULL);
}

struct error *mapping_events_open(struct mapping_events **out)
{
    struct mapping_events *events = *out = memory_allocate(1, sizeof *events);
    events->map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "fathom_mappings", sizeof(int), sizeof(int),
                                 libbpf_num_possible_cpus(), NULL);
    if (events->map >= 0)
        open_buffer(events);
    return events->buffer ? NULL : kernel_refusal(errno, "cannot watch for the files that processes map");
}

void mapping_events_close(struct mapping_events *events)
{
    if (!events)
        return;
    perf_buffer__free(events->buffer);
    descriptor_close(&events->map);
    free(events);
}

bool mapping_events_take(struct mapping_events *events, void (*take)(void *context, const struct mapping_event *event),
                         void *context)
{
    events->take = take;
    events->context = context;
    events->is_whole = true;
    if (events->buffer)
        perf_buffer__consume(events->buffer);
    return events->is_whole;
}

bool mapping_events_follow_cpus(struct mapping_events *events)
{
    bool has_changed = !events->buffer || events->cpus != sysconf(_SC_NPROCESSORS_ONLN);
    if (has_changed)
        open_buffer(events);
    return has_changed;
}
