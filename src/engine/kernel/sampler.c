#include "engine/kernel/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "machine/page.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RING_SIZE = PAGE_BYTES, MAPPING_SIZE = PAGE_BYTES + RING_SIZE };

int sampler_open(struct sampler *sampler, const struct sampler_request *request, int cpu)
{
    const struct sample_site *site = request->site;
    struct perf_event_attr attributes = {
        .type = site->type,
        .size = sizeof attributes,
        .config = site->config,
        .sample_period = site->period,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .disabled = true,
        .exclude_user = site->exclude_user,
        .exclude_kernel = site->exclude_kernel,
        .exclude_idle = request->skips_idle,
        .watermark = true,
        .wakeup_watermark = 1,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    SCOPED(descriptor_close)
    int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return errno;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookie);
    SCOPED(descriptor_close) int link = bpf_link_create(request->program, event, BPF_PERF_EVENT, &options);
    void *ring = link < 0 ? MAP_FAILED : mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED)
        return errno;
    *sampler = (struct sampler){ring, event, link};
    event = link = -1;
    return 0;
}

bool sampler_start(struct sampler *sampler)
{
    sampler->started = clock_now();
    return ioctl(sampler->event, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler->ring)
        return;
    ioctl(sampler->event, PERF_EVENT_IOC_DISABLE, 0);
    munmap(sampler->ring, MAPPING_SIZE);
    close(sampler->link);
    close(sampler->event);
    *sampler = (struct sampler){0};
}

/* The age of a dead event stands still. */
bool sampler_is_alive(struct sampler *sampler)
{
    struct {
        uint64_t count, age;
    } reading = {0};
    if (read(sampler->event, &reading, sizeof reading) != sizeof reading)
        return false;
    sampler->age = reading.age;
    return read(sampler->event, &reading, sizeof reading) == sizeof reading && reading.age > sampler->age;
}

static uint64_t word_at(const struct sampler *sampler, uint64_t position)
{
    return *(const uint64_t *)((const char *)sampler->ring + PAGE_BYTES + position % RING_SIZE);
}

/* Records are whole words, and the two that matter have their time after the header. */
struct throttling sampler_take_throttling(struct sampler *sampler)
{
    struct throttling throttling = {0};
    uint64_t now = clock_now();
    uint64_t head = __atomic_load_n(&sampler->ring->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    for (uint64_t next = sampler->ring->data_tail; next < head; next += larger(header.size, sizeof header)) {
        memcpy(&header, &(uint64_t){word_at(sampler, next)}, sizeof header);
        uint64_t time = word_at(sampler, next + sizeof header);
        if (header.type == PERF_RECORD_UNTHROTTLE && sampler->throttled_since)
            throttling.time += time - smaller(time, sampler->throttled_since);
        sampler->throttled_since = header.type == PERF_RECORD_THROTTLE ? time : 0;
        throttling.has_begun |= header.type == PERF_RECORD_THROTTLE;
        throttling.is_in_doubt |= header.type == PERF_RECORD_LOST;
    }
    __atomic_store_n(&sampler->ring->data_tail, head, __ATOMIC_RELEASE);
    if (sampler->throttled_since && sampler->throttled_since < now) {
        throttling.time += now - sampler->throttled_since;
        sampler->throttled_since = now;
    }
    return throttling;
}

void sampler_restart(const struct sampler *sampler, uint64_t period)
{
    ioctl(sampler->event, PERF_EVENT_IOC_PERIOD, &period);
}

/* The kernel rounds its limit up to so many for each tick, and throttles an event that reaches that. The coarse clock
 * moves by ticks. */
uint64_t sampler_highest_rate(void)
{
    SCOPED(text_free) struct text setting = {0};
    error_free(file_read("/proc/sys/kernel/perf_event_max_sample_rate", 64, &setting));
    uint64_t limit = strtoull(text_string(&setting), NULL, 10);
    struct timespec tick = {0};
    if (!limit || clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 || !tick.tv_nsec)
        return SECOND;
    uint64_t ticks = SECOND / tick.tv_nsec;
    return limit <= ticks ? limit : (limit - 1) / ticks * ticks;
}
