/* Probes that a timer or a counter fires. A thread of the tracer keeps them going:
 *
 * - It gives a sampler to each CPU that comes online.
 * - It restarts a timer that was throttled though it is within the kernel's limit, as happens on an idle CPU.
 * - It fires a tick itself while the kernel will not: above that limit, and when the tick's CPU has gone offline.
 * - It counts the firings that throttling has cost all the same. */
#include "engine/kernel/state.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "engine/kernel/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define CPU_CHECK_PERIOD (20 * MILLISECOND)
/* A CPU can go and come back between two checks. Asking its samplers interrupts it, so that is done less often. */
#define LIFE_CHECK_PERIOD (200 * MILLISECOND)
/* A tick that is later than this is counted as lost, and not made up for. */
#define LONGEST_ARREARS SECOND

struct sampled_probe {
    struct enabled_probe *enabled;
    struct sampler_request request;
    struct sampler *samplers; /* by CPU */
    uint64_t due;             /* of a tick that has no sampler, and is the thread's to fire; otherwise 0 */
    uint64_t delay;           /* by which throttling has put a tick's sampler back */
    uint64_t lost_time;       /* less than a period, and not yet counted */
    bool has_warned;
};

struct samples {
    struct kernel_engine *engine;
    VECTOR_OF(struct sampled_probe);
    int cpu_count;
    bool *is_online;
    uint64_t highest_rate;
    struct pollfd *watched;

    /* Few runs need a program by which the thread fires ticks, so the main thread loads it when it is first wanted. */
    _Atomic enum { TICKS_UNWANTED, TICKS_WANTED, TICKS_SETTLED } tick_state;
    int tick_program; /* or -1 */

    pthread_t thread;
    int stop; /* an eventfd; -1 until the thread is started */
    pthread_mutex_t lock;
    struct text notices; /* lines for the main thread to tell; under the lock */
};

#define NOTE(samples, ...)                                                                                             \
    do {                                                                                                               \
        pthread_mutex_lock(&(samples)->lock);                                                                          \
        text_format(&(samples)->notices, __VA_ARGS__);                                                                 \
        pthread_mutex_unlock(&(samples)->lock);                                                                        \
    } while (0)

static bool is_first_warning(struct sampled_probe *probe)
{
    bool is_first = !probe->has_warned;
    probe->has_warned = true;
    return is_first;
}

static bool is_timer(const struct sample_site *site)
{
    return site->type == PERF_TYPE_SOFTWARE && site->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static bool is_within_limit(const struct samples *samples, const struct sample_site *site)
{
    return is_timer(site) && site->period >= SECOND / samples->highest_rate;
}

/* The file holds ranges, as in 0-3,6. Returns whether anything has changed. */
static bool read_online_cpus(struct samples *samples)
{
    SCOPED(text_free) struct text list = {0};
    SCOPED(memory_release) bool *is_online = memory_allocate(samples->cpu_count, sizeof *is_online);
    error_free(file_read("/sys/devices/system/cpu/online", 1 << 16, &list));
    for (char *next = list.bytes; next && *next > '\n'; next += *next != 0) {
        long first = strtol(next, &next, 10);
        long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
        for (long cpu = first; cpu <= last && cpu < samples->cpu_count; cpu++)
            is_online[cpu] = true;
    }
    if (!list.length || memcmp(is_online, samples->is_online, samples->cpu_count) == 0)
        return false;
    memcpy(samples->is_online, is_online, samples->cpu_count);
    return true;
}

static bool is_chosen(const struct samples *samples, int cpu)
{
    return samples->engine->options->cpu < 0 || samples->engine->options->cpu == cpu;
}

static bool may_use(const struct samples *samples, int cpu)
{
    return samples->is_online[cpu] && is_chosen(samples, cpu);
}

static void count_lost(const struct samples *samples, uint64_t count)
{
    if (__atomic_load_n(&samples->engine->engine.control->running, __ATOMIC_RELAXED))
        __atomic_fetch_add(&samples->engine->engine.throttled, count, __ATOMIC_RELAXED);
}

/* The sampler has run for `age`. The tick goes on from where it should be by now. */
static void take_over_tick(struct samples *samples, struct sampled_probe *tick, struct sampler *sampler, uint64_t age)
{
    uint64_t period = tick->request.site->period;
    tick->due = sampler->started + tick->delay + ((age - smaller(age, tick->delay)) / period + 1) * period;
    tick->delay = 0;
    if (samples->tick_state == TICKS_UNWANTED)
        samples->tick_state = TICKS_WANTED;
    sampler_close(sampler);
}

static bool is_ours_to_fire(const struct samples *samples, const struct sampled_probe *probe)
{
    return probe->due && samples->tick_state == TICKS_SETTLED;
}

static void fire_tick(struct samples *samples, struct sampled_probe *tick, uint64_t now)
{
    uint64_t period = tick->request.site->period;
    uint64_t overdue = now - tick->due > LONGEST_ARREARS ? (now - tick->due) / period : 0;
    count_lost(samples, overdue);
    tick->due += (overdue + 1) * period;
    int failure = 0;
    if (__atomic_load_n(&samples->engine->engine.control->running, __ATOMIC_ACQUIRE))
        failure = requests_run(samples->tick_program, tick->enabled, 0);
    count_lost(samples, failure && failure != EBUSY);
    if (tick->due <= now || !is_within_limit(samples, tick->request.site))
        return;
    for (int cpu = 0; cpu < samples->cpu_count && tick->due; cpu++)
        if (may_use(samples, cpu) && sampler_open(&tick->samplers[cpu], &tick->request, cpu) == 0) {
            sampler_start(&tick->samplers[cpu]);
            tick->due = 0;
        }
}

/* A restart only shifts a timer, so less than a period of it costs no firing. Steady throttling adds up. */
static void heed_throttling(struct samples *samples, struct sampled_probe *probe, struct sampler *sampler)
{
    const struct sample_site *site = probe->request.site;
    const char *name = probe->enabled->probe->name.name;
    struct throttling throttling = sampler_take_throttling(sampler);
    if (!throttling.has_begun && !throttling.time && !throttling.is_in_doubt)
        return;
    if (throttling.has_begun)
        samples->highest_rate = sampler_highest_rate();
    if ((!is_timer(site) || throttling.is_in_doubt) && is_first_warning(probe))
        NOTE(samples, "the kernel has throttled %s, and more firings may be lost than can be counted\n", name);
    if (!is_timer(site)) {
        count_lost(samples, throttling.has_begun);
    } else if (is_within_limit(samples, site)) {
        if (sampler->throttled_since)
            sampler_restart(sampler, site->period);
        count_lost(samples, throttling.time / site->period);
        probe->delay += throttling.time;
    } else if (site->every_cpu) {
        probe->lost_time += throttling.time;
        count_lost(samples, probe->lost_time / site->period);
        probe->lost_time %= site->period;
    } else {
        take_over_tick(samples, probe, sampler, clock_now() - sampler->started - throttling.time);
        if (is_first_warning(probe))
            NOTE(samples,
                 "%s is too fast for kernel.perf_event_max_sample_rate, so fathom fires it; pid, execname and the "
                 "like describe fathom there\n",
                 name);
    }
}

static void close_dead(struct samples *samples, struct sampled_probe *probe)
{
    for (struct sampler *sampler = probe->samplers; sampler < probe->samplers + samples->cpu_count; sampler++) {
        if (!sampler->ring || sampler_is_alive(sampler))
            continue;
        if (probe->request.site->every_cpu)
            sampler_close(sampler);
        else
            take_over_tick(samples, probe, sampler, sampler->age);
    }
}

/* A CPU is listed a little before it can be sampled. */
static void sample_new_cpus(struct samples *samples, struct sampled_probe *probe)
{
    const char *name = probe->enabled->probe->name.name;
    for (int cpu = 0; cpu < samples->cpu_count && probe->request.site->every_cpu; cpu++) {
        struct sampler *sampler = &probe->samplers[cpu];
        int failure = may_use(samples, cpu) && !sampler->ring ? sampler_open(sampler, &probe->request, cpu) : ENODEV;
        if (!failure && sampler_start(sampler))
            NOTE(samples, "CPU %d has come online, and %s fires there from now on\n", cpu, name);
        else if (failure != ENODEV && is_first_warning(probe))
            NOTE(samples, "cannot enable %s on CPU %d, which has come online: %s\n", name, cpu, strerror(failure));
    }
}

/* Throttling that is only to be counted can wait for the next check. Returns false when the thread is to end. */
static bool await_news(struct samples *samples, uint64_t deadline)
{
    size_t count = 0;
    samples->watched[count++] = (struct pollfd){samples->stop, POLLIN};
    VECTOR_EACH(probe, samples) {
        bool is_urgent = is_within_limit(samples, probe->request.site) || !probe->request.site->every_cpu;
        deadline = is_ours_to_fire(samples, probe) ? smaller(deadline, probe->due) : deadline;
        for (int cpu = 0; cpu < samples->cpu_count; cpu++)
            if (probe->samplers[cpu].ring && is_urgent)
                samples->watched[count++] = (struct pollfd){probe->samplers[cpu].event, POLLIN};
    }
    struct timespec span = clock_span(deadline - smaller(deadline, clock_now()));
    ppoll(samples->watched, count, &span, NULL);
    return !samples->watched[0].revents;
}

static void *keep_going(void *argument)
{
    struct samples *samples = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
    uint64_t next_cpu_check = clock_now() + CPU_CHECK_PERIOD;
    for (uint64_t next_life_check = 0; await_news(samples, next_cpu_check);) {
        uint64_t now = clock_now();
        bool checks_cpus = now >= next_cpu_check;
        bool checks_life = checks_cpus && (read_online_cpus(samples) || now >= next_life_check);
        next_cpu_check = checks_cpus ? now + CPU_CHECK_PERIOD : next_cpu_check;
        next_life_check = checks_life ? now + LIFE_CHECK_PERIOD : next_life_check;
        samples->highest_rate = checks_life ? sampler_highest_rate() : samples->highest_rate;
        VECTOR_EACH(probe, samples) {
            for (int cpu = 0; cpu < samples->cpu_count; cpu++)
                if (probe->samplers[cpu].ring)
                    heed_throttling(samples, probe, &probe->samplers[cpu]);
            if (checks_life)
                close_dead(samples, probe);
            if (checks_cpus)
                sample_new_cpus(samples, probe);
            if (is_ours_to_fire(samples, probe) && probe->due <= now)
                fire_tick(samples, probe, now);
        }
    }
    return NULL;
}

/* Every CPU is tried, since a container may show a list of its own. */
static struct error *open_samplers(struct samples *samples, struct sampled_probe *probe)
{
    const struct probe_name *name = &probe->enabled->probe->name;
    const char *what = arena_format(&samples->engine->arena, "cannot enable %s:::%s", name->provider, name->name);
    size_t opened = 0;
    for (int cpu = 0; cpu < samples->cpu_count && (probe->request.site->every_cpu || !opened); cpu++) {
        int failure = is_chosen(samples, cpu) ? sampler_open(&probe->samplers[cpu], &probe->request, cpu) : ENODEV;
        if (failure && failure != ENODEV && samples->is_online[cpu])
            return kernel_refusal(failure, what);
        opened += !failure;
    }
    return opened ? NULL : error_new("%s: no CPU that it may use is online", what);
}

struct error *samples_attach(struct kernel_engine *engine)
{
    int cpu_count = (int)engine->engine.layout.cpu_count;
    struct enabled_probes probes = probes_of_kind(engine, SITE_SAMPLE);
    if (probes.count == 0)
        return NULL;
    const struct program_request request = {
        .entry = "rt_on_sample",
        .type = BPF_PROG_TYPE_PERF_EVENT,
        .service = plan_service(engine->setup.plan, &probes, &engine->arena),
    };
    int program = -1;
    TRY(load_program(engine, &request, &program));
    struct samples *samples = engine->samples = ARENA_NEW(&engine->arena, struct samples);
    *samples = (struct samples){
        .engine = engine,
        .cpu_count = cpu_count,
        .is_online = ARENA_ARRAY(&engine->arena, bool, cpu_count),
        .highest_rate = sampler_highest_rate(),
        .watched = ARENA_ARRAY(&engine->arena, struct pollfd, 1 + probes.count * cpu_count),
        .tick_program = -1,
        .stop = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    read_online_cpus(samples);
    VECTOR_EACH(enabled, &probes) {
        const struct sample_site *site = &(*enabled)->probe->sites.items[0].sample;
        uint64_t cookie = (*enabled)->offset | (uint64_t)site->is_count << 32;
        bool skips_idle = engine->options->noidle && site->every_cpu && is_timer(site);
        VECTOR_PUSH(&engine->arena, samples,
                    (struct sampled_probe){*enabled,
                                           {site, program, cookie, skips_idle},
                                           ARENA_ARRAY(&engine->arena, struct sampler, cpu_count)});
        TRY(open_samplers(samples, &samples->items[samples->count - 1]));
    }
    return NULL;
}

struct error *samples_start(struct kernel_engine *engine)
{
    struct samples *samples = engine->samples;
    if (!samples)
        return NULL;
    VECTOR_EACH(probe, samples)
        for (int cpu = 0; cpu < samples->cpu_count; cpu++)
            if (probe->samplers[cpu].ring && !sampler_start(&probe->samplers[cpu]))
                return kernel_refusal(errno, "cannot start a timer");
    samples->stop = eventfd(0, EFD_CLOEXEC);
    int failure = samples->stop < 0 ? errno : thread_start(&samples->thread, 0, keep_going, samples);
    if (failure)
        descriptor_close(&samples->stop);
    return failure ? error_system(failure, "cannot start a thread") : NULL;
}

void samples_serve(struct kernel_engine *engine)
{
    struct samples *samples = engine->samples;
    if (!samples || samples->tick_state != TICKS_WANTED)
        return;
    struct enabled_probes ticks = {0};
    VECTOR_EACH(probe, samples)
        if (!probe->request.site->every_cpu)
            VECTOR_PUSH(&engine->arena, &ticks, probe->enabled);
    struct error *error = requests_load(engine, &ticks, &samples->tick_program);
    if (error)
        warn_user(&engine->setup.warner, "cannot keep the tick probes going: %s", error->message);
    error_free(error);
    samples->tick_state = TICKS_SETTLED;
}

void samples_tell(struct kernel_engine *engine)
{
    struct samples *samples = engine->samples;
    if (!samples)
        return;
    pthread_mutex_lock(&samples->lock);
    SCOPED(text_free) struct text notices = samples->notices;
    samples->notices = (struct text){0};
    pthread_mutex_unlock(&samples->lock);
    char *rest = notices.bytes;
    for (const char *line = NULL; (line = strsep(&rest, "\n")) && *line;)
        warn_user(&engine->setup.warner, "%s", line);
}

void samples_detach(struct kernel_engine *engine)
{
    struct samples *samples = engine->samples;
    if (!samples)
        return;
    if (samples->stop >= 0) {
        eventfd_write(samples->stop, 1);
        pthread_join(samples->thread, NULL);
        close(samples->stop);
    }
    VECTOR_EACH(probe, samples)
        for (int cpu = 0; cpu < samples->cpu_count; cpu++)
            sampler_close(&probe->samplers[cpu]);
    samples_tell(engine);
    engine->samples = NULL;
}
