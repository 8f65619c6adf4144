#include "target/symbols/perf_maps.h"

#include "base/clock.h"
#include "target/process/process.h"
#include "target/process/procfs.h"
#include "target/symbols/perf_map.h"

#include <poll.h>
#include <stdlib.h>

enum { REMEMBERED = 256 };

/* How often a file is looked at, how often one is looked for, and how often either for a name that is missing. */
#define READ_PERIOD (5 * MILLISECOND)
#define SEARCH_PERIOD (100 * MILLISECOND)
#define MISS_PERIOD (200 * MICROSECOND)
/* /proc gives the start of a process to a clock tick. */
#define START_PRECISION (10 * MILLISECOND)

struct owner {
    pid_t id;
    uint64_t number;
    uint64_t started;      /* by CLOCK_BOOTTIME */
    uint64_t since, until; /* it had the id for no longer than that, by the probes' clock */
    struct observed_process process;
    struct perf_map *map;
    bool is_wanted, has_file;
    uint64_t looked, used;
};

struct perf_maps {
    struct warner warner;
    struct owner owners[REMEMBERED];
    size_t count;
    uint64_t added;
};

struct perf_maps *perf_maps_create(struct warner warner)
{
    struct perf_maps *maps = memory_allocate(1, sizeof *maps);
    maps->warner = warner;
    return maps;
}

static void forget(struct owner *owner)
{
    observed_process_close(&owner->process);
    perf_map_destroy(owner->map);
}

void perf_maps_destroy(struct perf_maps *maps)
{
    for (size_t index = 0; index < maps->count; index++)
        forget(&maps->owners[index]);
    free(maps);
}

static bool has_ended(const struct owner *owner)
{
    return owner->process.pidfd < 0 || poll(&(struct pollfd){owner->process.pidfd, POLLIN}, 1, 0) > 0;
}

/* The map is read once more after the end, and never again, since it may then become another's. */
static void update(struct perf_maps *maps, struct owner *owner)
{
    owner->is_wanted = true;
    if (owner->looked > owner->until)
        return;
    if (has_ended(owner))
        owner->until = smaller(owner->until, clock_now() - 1);
    owner->looked = clock_now();
    owner->has_file = perf_map_update(owner->map, &owner->process.target_fs, &maps->warner);
}

/* One that has a map is worth more than one that may never have any. */
static struct owner *make_room(struct perf_maps *maps)
{
    if (maps->count < REMEMBERED)
        return &maps->owners[maps->count++];
    struct owner *oldest = maps->owners;
    for (struct owner *owner = maps->owners; owner < maps->owners + REMEMBERED; owner++)
        if (owner->used + owner->has_file * 10 * SECOND < oldest->used + oldest->has_file * 10 * SECOND)
            oldest = owner;
    forget(oldest);
    return oldest;
}

static struct owner *add(struct perf_maps *maps, const struct observation *observation)
{
    uint64_t age = clock_read(CLOCK_BOOTTIME) - observation->started;
    uint64_t since = clock_now() - smaller(age, clock_now());
    for (struct owner *owner = maps->owners; owner < maps->owners + maps->count; owner++) {
        if (owner->id != observation->id)
            continue;
        if (owner->started == observation->started ||
            owner->started == observation->started / START_PRECISION * START_PRECISION ||
            observation->started == owner->started / START_PRECISION * START_PRECISION) {
            owner->used = clock_now();
            return owner;
        }
        if (owner->since < since)
            owner->until = smaller(owner->until, since);
    }
    struct owner *owner = make_room(maps);
    *owner = (struct owner){observation->id, ++maps->added, observation->started,
                            since,           UINT64_MAX,    observed_process_open(observation)};
    owner->map = perf_map_create(observation->inner_id, clock_read(CLOCK_REALTIME) - age);
    owner->used = clock_now();
    return owner;
}

void perf_maps_add_observed(struct perf_maps *maps, const struct observation *observation)
{
    struct owner *owner = add(maps, observation);
    if (!owner->is_wanted)
        update(maps, owner);
}

void perf_maps_add_member(struct perf_maps *maps, struct process *member, bool is_wanted)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(process_directory(member), "status", &status));
    if (!status.length)
        return;
    struct owner *owner =
        add(maps, &(struct observation){process_id(member), procfs_inner_id(&status),
                                        .started = observed_process_start_time(process_directory(member))});
    if (is_wanted && !owner->is_wanted)
        update(maps, owner);
}

void perf_maps_poll(struct perf_maps *maps)
{
    uint64_t now = clock_now();
    for (struct owner *owner = maps->owners; owner < maps->owners + maps->count; owner++)
        if (owner->is_wanted && now - owner->looked > (owner->has_file ? READ_PERIOD : SEARCH_PERIOD))
            update(maps, owner);
}

static struct owner *find_owner(struct perf_maps *maps, pid_t id, uint64_t time)
{
    struct owner *found = NULL;
    for (struct owner *owner = maps->owners; owner < maps->owners + maps->count; owner++)
        if (owner->id == id && owner->since <= time && (!found || owner->since > found->since))
            found = owner;
    return found;
}

uint64_t perf_maps_owner(struct perf_maps *maps, pid_t id, uint64_t time)
{
    const struct owner *owner = find_owner(maps, id, time);
    return owner ? owner->number : 0;
}

bool perf_maps_find(struct perf_maps *maps, pid_t id, uint64_t address, uint64_t time, struct symbolic_address *out)
{
    struct owner *owner = find_owner(maps, id, time);
    if (!owner)
        return false;
    owner->used = clock_now();
    if (owner->looked < time)
        update(maps, owner);
    if (perf_map_find(owner->map, address, time, owner->until, out))
        return true;
    if (owner->used < owner->looked + MISS_PERIOD)
        return false;
    update(maps, owner);
    return perf_map_find(owner->map, address, time, owner->until, out);
}
