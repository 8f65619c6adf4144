/* How much address space the library takes. Without a limit that is what it needs. Under RLIMIT_AS or RLIMIT_DATA it is
 * what was added to the limit, or a 256th if nothing could be. Under mlockall() or strict overcommit it is a
 * thirty-second of what those allow. Call these with the lock held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pages {
    uint64_t start, size;
};

void budget_start(uint64_t known_limit);
/* The tightest limit on the process, or UINT64_MAX. */
uint64_t budget_limit(void);
uint64_t budget_size(void);
uint64_t budget_taken(void);

/* Maps memory at exactly that address, if the budget has room. Guarded slots leave a part of it for other uses. */
bool budget_map(struct pages pages, int protection, bool is_for_guarded);
bool budget_unmap(struct pages pages);

/* What the library may take beyond what it holds, when the program sets this limit. */
uint64_t budget_of_limit(uint64_t bytes);
/* The program has changed its limits, to which `granted` bytes were added for the library. */
void budget_review(uint64_t granted);
void budget_note_locking(void);
/* The program has run short, so the library takes no more until the limits change. */
void budget_give_up(void);
