/* Adds steps to a routine, but not those whose result is a constant, is one of their operands or has been made already.
 *
 * The addend of a term that has a step is always a displacement: from 0, or from the start of the linear memory. */
#pragma once

#include "base/table.h"
#include "engine/process/optimize/graph.h"

struct folder {
    struct arena *arena;
    const struct surroundings *surroundings;
    struct block *block; /* that steps are added to */
    struct table made;   /* the last step with each code and operands */
    size_t step_count;
};

/* Adds the step as it is. */
struct step *fold_add(struct folder *folder, enum step_kind kind, uint8_t code, const struct term *operands,
                      size_t count);

/* `code` is of any BPF instruction of arithmetic that has two operands. */
struct term fold_arithmetic(struct folder *folder, uint8_t code, struct term first, struct term second);
struct term fold_offset(struct folder *folder, struct term term, int64_t offset);
/* The lowest `size` bytes. */
struct term fold_truncate(struct folder *folder, struct term term, unsigned size);

/* For the predecessors of the block, which is new. */
struct term fold_phi(struct folder *folder, const struct term *operands, size_t count);

enum outcome { OUTCOME_UNKNOWN, OUTCOME_HOLDS, OUTCOME_FAILS };
enum outcome fold_comparison(const struct folder *folder, uint8_t code, struct term first, struct term second);

struct bounds fold_bounds(const struct folder *folder, struct term term);
