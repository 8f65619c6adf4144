/* How runs keep out of each other's way while they change a process or a file. Any user can take these locks, so none
 * is waited for long. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct elf_image;
struct process;

/* For a run that changes the layers in a process, or puts uprobes on them. The lock lasts as long as `*lock` is open.
 * The error's number is EBUSY if another keeps it. */
MUST_CHECK struct error *lock_process(const struct process *process, int *lock);
/* Does not wait. Gives the lock, or -1. */
int try_lock_process(const struct process *process);

/* A run that cannot hold a process through its exec, because another does, keeps a claim until it has its probes in the
 * new program. The claim lasts as long as the descriptor is open. */
int claim_new_program(const struct process *process);
bool is_new_program_claimed(const struct process *process);

/* A uprobe in the middle of a jump would wreck a process, and uprobes can be for all who have a file. So each kind of
 * run looks for the other's work and then does its own, and the two kinds take turns at that. */
enum file_turn { TURN_OF_PATCHES, TURN_OF_UPROBES };

/* Does not wait. */
bool try_file_turn(const struct elf_image *image, enum file_turn turn);
void take_file_turn(const struct elf_image *image, enum file_turn turn);
void end_file_turn(const struct elf_image *image, enum file_turn turn);

/* For a wait of this kind, which started at `start`: naps, unless it is time to go on without the lock. */
bool nap_for_lock(uint64_t start);
