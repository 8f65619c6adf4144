/* Unwind rules for Go's code, from the stack deltas in its table. */
#pragma once

#include "image/go/go_table.h"
#include "image/unwind/unwind_rule.h"

/* The rows for all of each function that overlaps `part`. */
struct unwind_rows go_unwind_rows(struct elf_image *image, struct code_range part, struct arena *arena);
/* For a return address, pass the address before it. The kind is UNWIND_KIND_NONE if there is no rule. */
struct unwind_rule go_unwind_rule_at(struct elf_image *image, uint64_t address);

/* Whether signal handlers return to this address, or to the next. */
bool go_is_signal_frame(struct elf_image *image, uint64_t address);
/* Whether the runtime makes it look as if an instruction had called this function. Its return address is then that
 * instruction, and not the next. */
bool go_is_injected(const struct go_function *function);
