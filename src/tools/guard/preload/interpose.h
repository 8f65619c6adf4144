/* What the rest of the library tells malloc() and its kin. */
#pragma once

void interpose_start(void);
/* From now on, blocks that are not sampled may need the library too: the process has a limit or a filter. */
void interpose_take_care(void);
/* Has the program's own allocator make now the calls that it makes only once. */
void interpose_prepare_for_filter(void);
/* Keeps it from giving memory back, which it could not get again. */
void interpose_keep_heap(void);
/* The calling thread is about to load code. */
void interpose_expect_loader(void);
