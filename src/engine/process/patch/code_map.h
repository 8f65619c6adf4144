/* Where instructions start in a file's code, and at which of them control can arrive other than from the one before.
 * A jump may be written over several instructions only if nothing can land among them, so every doubt counts as a
 * landing. Addresses are the file's own. */
#pragma once

#include "arch/x86_64/code/decode.h"
#include "image/elf/elf_image.h"

enum code_mark {
    CODE_STARTS = 1 << 0,
    CODE_BRANCHED_TO = 1 << 1, /* by the direct branches that code_map_sources() lists */
    CODE_PINNED = 1 << 2,      /* by something that cannot be redirected: a pointer, a table, a return */
    CODE_FALLS_HERE = 1 << 3,  /* the instruction before goes on to this one */
    CODE_IS_PADDING = 1 << 4,  /* the byte is of a nop or int3 that nothing leads to */
    CODE_TAKEN = 1 << 5,       /* for the planner: the byte is in a window */
    CODE_PENDING = 1 << 6,     /* and that window is not settled yet */
    CODE_STAYS = 1 << 7,       /* the kernel or a signal handler goes by whether a thread is at this very address */
};

struct code_branch {
    uint32_t target, source; /* from the start of the map */
};

struct code_map {
    uint64_t start, end;
    uint8_t *bytes, *marks;
    struct {
        VECTOR_OF(struct code_branch);
    } branches; /* by target */
    bool is_go; /* its runtime must recognise the address of an instruction that faults, and keeps no red zone */
};

/* Reads and decodes all the code. Fails if there is none, or over a gigabyte. */
MUST_CHECK struct error *code_map_create(struct elf_image *image, struct arena *arena, struct code_map *out);

bool code_is_go(struct elf_image *image);

/* No marks outside the map. */
unsigned code_map_marks(const struct code_map *map, uint64_t address);
bool code_map_decode(const struct code_map *map, uint64_t address, struct x86_instruction *out);
/* The direct branches to `address`, and in `*count` how many. */
const struct code_branch *code_map_sources(const struct code_map *map, uint64_t address, size_t *count);

/* Whether control can go on to the next instruction. After a call it does, by returning. */
bool instruction_falls_through(const struct x86_instruction *instruction);
/* Whether it is a direct jump, branch or call, so that its `target` means something. */
bool instruction_has_target(const struct x86_instruction *instruction);
/* Whether it names an address relative to %rip; and which. That can be 0: a library's own header is there. */
bool instruction_has_reference(const struct x86_instruction *instruction);
uint64_t instruction_reference(const struct x86_instruction *instruction);
