/* Finds the elements of arrays that are to go with their processes: see engine_setup.ends_with_process. */
#pragma once

#include "engine/engine.h"

/* A search of the tables, of which each review does a part. A zeroed one is at its start. */
struct ended_search {
    size_t table;
    uint64_t position; /* in that, as its engine counts */
    uint64_t deadline;
    uint64_t last_process; /* that was asked about */
    bool has_last_ended;
};

/* False if there is nothing to search for. */
bool ended_search_resume(struct ended_search *search, const struct engine_setup *setup);
bool ended_search_has_time(const struct ended_search *search);
/* False after the last table, and the search is then at its start again. */
bool ended_search_next_table(struct ended_search *search, const struct engine_setup *setup);
/* `key` is the start of a whole key of the table in hand. */
bool ended_search_finds(struct ended_search *search, const struct engine_setup *setup,
                        const struct rt_variable_key *key);
