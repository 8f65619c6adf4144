/* The tables in which HotSpot describes itself. */
#pragma once

#include "target/snapshot.h"

struct vm_tables {
    struct table values;
    struct arena arena;
};

/* False if the process has none, or if they are not at hand. */
bool vm_tables_read(struct snapshot *snapshot, struct vm_tables *out);
void vm_tables_free(struct vm_tables *tables);

/* Finds the first of several names, which are parted by |. Type::member gives a member's offset, or the address of a
 * static one. A type gives its size, a constant its value, and a flag its address. */
bool vm_tables_find(const struct vm_tables *tables, const char *names, uint64_t *out);
