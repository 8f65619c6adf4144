/* Finds where control enters a function and every instruction by which it leaves. */
#pragma once

#include "arch/decoder.h"
#include "image/elf/elf_image.h"

enum exit_condition {
    EXIT_ALWAYS,
    EXIT_IF_FLAGS,  /* a conditional tail call */
    EXIT_IF_LEAVES, /* an indirect jump that may be a switch */
};

struct function_point {
    uint64_t address;
    uint8_t code[LONGEST_INSTRUCTION];
    uint8_t code_length;
    enum exit_condition condition;
    uint8_t condition_code;             /* for EXIT_IF_FLAGS, as arch/decoder.h gives it */
    struct machine_operand jump_target; /* for EXIT_IF_LEAVES */
};

struct function {
    uint64_t address;
    uint64_t size; /* without its cold part */
    /* The first instruction, or the first after those for which decoder_defers_entry() holds, or after Go's check of
     * its stack. */
    struct function_point entry;
    /* Returns and tail calls, by address. A jump to the function's own first instruction counts as a tail call, since
     * the entry is passed again. So does the last instruction of code that runs on into the next function. */
    struct {
        VECTOR_OF(struct function_point);
    } exits;
    const char *problem; /* why no probe may be put in it, such as "does not decode"; or NULL */
};

struct function_points {
    VECTOR_OF(struct function_point);
};

/* Every instruction that control can reach, without those of cold parts, by address. None if it has a problem. */
struct function_points function_instructions(struct elf_image *image, uint64_t address, struct arena *arena);

/* The same, with those of cold parts. */
struct function_points function_all_instructions(struct elf_image *image, uint64_t address, struct arena *arena);

/* Examines the function that starts at `address`. It need have no symbol, nor be in .eh_frame. */
struct function function_examine(struct elf_image *image, uint64_t address, struct arena *arena);
