/* Writes the tables of probe/stacks.h: into the compilation's data at first, and into the engines once they exist. */
#pragma once

#include "engine/engine.h"

struct shared_tables {
    struct storage *storage;
    const struct engines *engines;
};

/* A part of linear memory that is filled from its start. */
struct room {
    uint32_t start, next, end;
};

/* Only before there are engines. */
struct room shared_tables_reserve(const struct shared_tables *shared, size_t size);

/* An aligned word or half of one is written at once. */
void shared_tables_write(const struct shared_tables *shared, uint32_t offset, const void *bytes, size_t size);
/* The same for a member of rt_stacks. A traced process can read its engine's memory, and gets no secret. */
void shared_tables_set(const struct shared_tables *shared, size_t offset, uint64_t word, bool is_secret);
/* Gives the offset, or 0 when there is no room. */
uint32_t shared_tables_put(const struct shared_tables *shared, struct room *room, const void *bytes, size_t size);

/* Whether probes run in processes, or may yet. */
bool shared_tables_reach_processes(const struct shared_tables *shared);
