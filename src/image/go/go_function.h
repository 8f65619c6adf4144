/* A function in Go's table.
 *
 * Names are those that Go prints in a traceback. So all instances of a generic function are main.Map[...], and no name
 * ends in .abi0. Where the compiler has made a wrapper with the name of what it calls, to change the calling convention
 * or to add a generic function's dictionary, the wrapper's name ends in GO_WRAPPER_SUFFIX. One call thus never enters
 * two functions of one name. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

#define GO_WRAPPER_SUFFIX ".wrapper"

enum go_function_flag {
    GO_TOP_FRAME = 1, /* it has no caller */
    GO_WRITES_SP = 2, /* it changes the stack pointer in a way that its stack deltas do not show */
    GO_ASSEMBLY = 4,
};

struct go_function {
    const char *name;
    const char *full_name;  /* as the table has it: with the shapes of type arguments from Go 1.21, and no suffix */
    uint64_t entry, end;    /* without the padding that follows */
    int32_t argument_bytes; /* on the stack, with results and room to spill registers; negative if not known */
    int32_t first_line;     /* of its declaration; 0 before Go 1.20 */
    uint8_t id;             /* the runtime's funcID, whose numbers change with each version: 0 for an ordinary one */
    uint8_t flags;
    bool is_wrapper; /* of any kind: the compiler wrote it, and Go's tracebacks leave it out */
    bool is_foreign; /* code in C that Go's linker has placed, or a marker: only its name and entry are known */

    /* For the readers of the table. */
    const struct go_table *table;
    uint32_t record;
};

struct go_functions {
    VECTOR_OF(struct go_function); /* by address */
};
