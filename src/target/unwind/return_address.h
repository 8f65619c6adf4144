/* What a call leaves behind, for finding callers where there are no unwind rules. Each processor implements it in
 * target/return_address.c. */
#pragma once

#include "target/snapshot.h"

/* Whether a call instruction ends at `address`. Sets `*target` to what it calls, or to 0 for an indirect call. */
bool return_address_find_call(struct snapshot *snapshot, uint64_t address, uint64_t *target);
/* Turns the registers of a function that has not yet changed its stack into those of its caller. False, with no change,
 * if the return address does not follow a call. */
bool return_address_undo_call(struct snapshot *snapshot, struct registers *registers);
/* The likely registers of the caller whose return address is stored in the stack at `slot`. */
struct registers return_address_caller_at(struct snapshot *snapshot, uint64_t slot);
