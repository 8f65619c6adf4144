/* The perf event that fires one probe on one CPU.
 *
 * The kernel throttles an event that fires too often between two of its own ticks, until the next. An idle CPU may have
 * no tick for seconds, so a slow timer can be throttled there too, and for long. The event's ring gets no samples, but
 * tells when throttling starts and ends. An event dies when its CPU goes offline, and stays dead. */
#pragma once

#include "providers/probe.h"

/* A zeroed one is closed. Times are by clock_now(). */
struct sampler {
    struct perf_event_mmap_page *ring;
    int event, link;
    uint64_t started;
    uint64_t age;             /* how long it had been enabled, when last asked */
    uint64_t throttled_since; /* or 0 */
};

struct sampler_request {
    const struct sample_site *site;
    int program;
    uint64_t cookie;
    bool skips_idle;
};

/* It is left disabled. Returns 0 or an errno, which is ENODEV for a CPU that is offline. */
int sampler_open(struct sampler *sampler, const struct sampler_request *request, int cpu);
bool sampler_start(struct sampler *sampler);
void sampler_close(struct sampler *sampler);

/* Also brings `age` up to date. */
bool sampler_is_alive(struct sampler *sampler);

struct throttling {
    uint64_t time;
    bool has_begun, is_in_doubt; /* the second if the ring has overflowed */
};

/* What has happened since the last call. */
struct throttling sampler_take_throttling(struct sampler *sampler);
/* Ends the throttling of a timer, which then starts a new period. */
void sampler_restart(const struct sampler *sampler, uint64_t period);

/* How many times a second a timer can fire without being throttled on a busy CPU. The kernel lowers it by itself. */
uint64_t sampler_highest_rate(void);
