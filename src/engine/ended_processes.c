#include "engine/ended_processes.h"

#include "base/clock.h"
#include "probe/goroutine.h"

#include <errno.h>
#include <signal.h>

#define LONGEST_PART (20 * MILLISECOND)

bool ended_search_resume(struct ended_search *search, const struct engine_setup *setup)
{
    search->deadline = clock_now() + LONGEST_PART;
    search->last_process = 0;
    return (setup->ends_with_process || (setup->plan->goroutine_owners && process_sets_are_many(setup->sets))) &&
           setup->plan->compilation->storage.tables.count;
}

bool ended_search_has_time(const struct ended_search *search)
{
    return clock_now() < search->deadline;
}

bool ended_search_next_table(struct ended_search *search, const struct engine_setup *setup)
{
    search->position = 0;
    search->table = (search->table + 1) % setup->plan->compilation->storage.tables.count;
    return search->table;
}

/* A process may have written the key. */
bool ended_search_finds(struct ended_search *search, const struct engine_setup *setup,
                        const struct rt_variable_key *key)
{
    const struct compilation *compilation = setup->plan->compilation;
    uint64_t variable = __atomic_load_n(&key->variable, __ATOMIC_RELAXED);
    uint64_t process = rt_process_of_goroutine(__atomic_load_n(&key->thread, __ATOMIC_RELAXED));
    if (!process && setup->ends_with_process &&
        compilation->storage.tables.items[search->table].key_size > sizeof *key &&
        variable < compilation->program->variables.count && setup->ends_with_process[variable])
        process = __atomic_load_n((const uint64_t *)(key + 1), __ATOMIC_RELAXED);
    if (!process || process > INT32_MAX)
        return false;
    if (process != search->last_process)
        search->has_last_ended = kill((pid_t)process, 0) != 0 && errno == ESRCH;
    search->last_process = process;
    return search->has_last_ended;
}
