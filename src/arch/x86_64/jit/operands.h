/* Where the translated code keeps its values, and the instructions that fetch and move them.
 *
 * %rax, %rcx and %rdx hold nothing from one step to the next. %r12 has the address of the linear memory, and %r13 the
 * offset of the firing's scratch area. %rbp is where the routine's part of the probe stack starts, which grows upward:
 *
 *     | the head, in the entry of a site | frames | spilled values | registers that are saved for a call | */
#pragma once

#include "arch/x86_64/jit/encode.h"
#include "engine/process/optimize/graph.h"

enum { MEMORY_REGISTER = X86_R12, SCRATCH_REGISTER = X86_R13 };

/* A distance of four bytes that ends at `end`, to be filled in once all code has its place. */
struct fixup {
    size_t end;
    const struct block *target;
};

struct emitter {
    struct text *code;
    struct arena *arena;
    uint64_t memory;
    struct {
        VECTOR_OF(struct fixup);
    } fixups;

    const struct routine *routine; /* in hand */
    int32_t frames;                /* where they start */
};

void put_target(struct emitter *emitter, const struct block *target);

/* The word of that index after the frames. */
struct x86_address stack_word(const struct emitter *emitter, unsigned index);

/* These change no flag, and no register but the one named. */
void term_load(struct emitter *emitter, unsigned to, struct term term);
unsigned term_in_register(struct emitter *emitter, struct term term, unsigned spare);
struct x86_address term_as_address(struct emitter *emitter, struct term term, unsigned spare);
/* The register that holds just that, or -1. */
int term_register(struct term term);

/* Where to compute a step's value; and what puts it in its place after that. */
unsigned result_register(const struct step *step);
void keep_result(struct emitter *emitter, const struct step *step, unsigned from);

/* A register's number, or GENERAL_REGISTERS plus the index of a word. */
unsigned location_of(const struct step *step);

struct move {
    unsigned to; /* a location */
    int from;    /* the location of the term's step; or -1 */
    struct term term;
};

struct move move_of(unsigned to, struct term term);
/* All as if at once. It uses up the array, and %rax; and %rcx unless each word comes straight from a register. */
void move_all(struct emitter *emitter, struct move *moves, size_t count);
