/* Turns addresses into names. The layer that knows the symbols provides a `struct namer`. */
#pragma once

#include "base/text.h"
#include "consume/event.h"
#include "image/symbolic_address.h"

/* In the place of a process. The second is for an address that came without one: it is looked for in $target. */
enum { NAMER_KERNEL = -1, NAMER_TARGET = -2 };

/* The outermost frame of a stack that has more frames than its limit. */
#define CUT_TOO_DEEP "[cut short: too deep]"

struct namer {
    /* The strings last until the next call. */
    struct symbolic_address (*find)(void *context, pid_t process, uint64_t address);
    void *context;
    /* Where the function of a word of a user stack is defined. This reads DWARF, which can take seconds. */
    struct source_place (*define)(void *context, uint64_t word);
    /* As slow: the name of such a word with its places in the source, and where it is in its file. */
    struct symbolic_address (*examine)(void *context, uint64_t word, struct code_site *site);
};

/* Whether the field is what func(), umod() or one of their kin yields. */
bool field_is_symbol(const struct field *field);

/* These append a name, or the address in hexadecimal where there is none. Names come from files that are not trusted.
 * An address is module`symbol+0x1f; a value, for which field_is_symbol() holds, has only the parts it asks for. */
void name_address(const struct namer *namer, pid_t process, uint64_t address, struct text *out);
void name_value(const struct namer *namer, const struct value *value, struct text *out);

/* Names the frames of a stack in turn, the innermost first. */
struct stack_reader {
    const struct namer *namer;
    pid_t process;
    struct cursor frames;
    uint64_t address; /* of the frame that was given last */
    bool next_is_return;
};

struct stack_reader stack_reader_over(const struct namer *namer, const struct value *stack);
bool stack_reader_next(struct stack_reader *reader, struct symbolic_address *out);

/* A line for each frame, the innermost first; and where the namer gives places, for each inlined function too. */
struct strings name_stack(const struct namer *namer, const struct value *stack, struct arena *arena);
