/* Gives and takes access to guarded slots. Any thread may call these at any time, unless it says otherwise.
 *
 * Since Linux 6.13 a page can be marked as a guard in the page table, which is quick and needs no mapping. Otherwise,
 * and for large slots, whose marks would fill many page tables, each open block takes two mappings. */
#pragma once

#include "tools/guard/preload/budget.h"

enum opening { OPENED, SHORT_OF_MAPPINGS, SHORT_OF_MEMORY, SANDBOXED };

/* Whether new slots of 1 << shift bytes can be marked. */
bool pages_can_mark(unsigned shift);
/* Locked memory takes no marks. */
void pages_stop_marking(void);

/* Maps new slots without access, with the lock held. `*is_marked` is cleared if they could not be marked. */
bool pages_prepare(struct pages pages, bool *is_marked, bool is_first);
/* What pages_open() would surely say; OPENED if it is worth a try. */
enum opening pages_predict_open(bool is_marked);
/* The pages are zero. */
enum opening pages_open(struct pages pages, bool is_marked);
bool pages_close(struct pages pages, bool is_marked);

/* Whether the process has no mapping to spare, and open blocks are part of the cause. */
bool pages_exhaust_mappings(void);
/* Opens what lies between unmarked blocks, so that their mappings become one. No such block is guarded afterwards. */
void pages_merge(struct pages between);
