/* The unwind tables that probes use, by file. Probes in a process need a file's whole table. Those in the kernel can
 * leave a walk to the tracer, so their tables are made a chunk at a time, and all are dropped when the room is full. */
#pragma once

#include "target/symbols/code_files.h"
#include "trace/stacks/managed_codes.h"

struct unwind_tables;

/* Until unwind_tables_reserve(), tables take what room they need. */
struct unwind_tables *unwind_tables_create(const struct shared_tables *shared, struct managed_codes *managed,
                                           struct warner warner);
void unwind_tables_reserve(struct unwind_tables *tables, size_t size);
void unwind_tables_destroy(struct unwind_tables *tables);

/* The offset of the whole table, or RT_NO_TABLE. */
uint32_t unwind_tables_make_whole(struct unwind_tables *tables, struct code_file *file);
/* Makes the chunk that has an offset, and offers the file. Returns whether that is new. */
bool unwind_tables_make_part(struct unwind_tables *tables, struct code_file *file, uint64_t offset);
/* Makes chunks until the deadline. Returns whether some may be left. */
bool unwind_tables_make_more(struct unwind_tables *tables, struct code_file *file, uint64_t deadline);

/* Lets probes in the kernel find a file by its key, with as much of its table as there is. */
void unwind_tables_offer(struct unwind_tables *tables, struct code_file *file);
void unwind_tables_withdraw(struct unwind_tables *tables, const struct code_file *file);

bool unwind_tables_are_full(const struct unwind_tables *tables);
/* If the room has been used up, starts afresh or tells the user. */
void unwind_tables_review(struct unwind_tables *tables);
