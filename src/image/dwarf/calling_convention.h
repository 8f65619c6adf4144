/* How the C calling convention passes a value of a DWARF type. Each processor implements it in
 * code/calling_convention.c.
 *
 * A slot is where an integer argument arrives: the ARGUMENT_REGISTERS come first, and then the words of the stack. */
#pragma once

#include "machine/registers.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

struct passing {
    uint64_t size;
    unsigned integer_words; /* a bit for each word that goes in a general register, and not in a vector one */
    bool in_memory;
    bool is_unsure;      /* DWARF does not say enough to tell */
    const char *problem; /* why the value does not fit one slot, or NULL */
};

/* The room that the parameters so far have taken. Start from a zeroed one. */
struct assignment {
    unsigned integers, vectors;
    uint64_t stack_words;
    bool is_unsure;
};

/* `follows_c` is false for a language that has its own rules for structures. */
struct passing convention_classify(Dwarf_Die *declared, bool follows_c);
/* Takes any room that a result needs among the parameters. Call it before convention_assign(). */
void convention_assign_result(struct assignment *taken, const struct passing *passing);
/* Takes the room for the next parameter, and gives the slot of its first word. */
unsigned convention_assign(struct assignment *taken, const struct passing *passing);
