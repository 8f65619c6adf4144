/* A function as its source has it: which of its instructions come from which inlined call, and from which line. DWARF
 * tells that, or in Go code the runtime's own table. */
#pragma once

#include "image/code/code_range.h"
#include "image/code/control_graph.h"
#include "image/dwarf/functions.h"

struct source_position {
    const char *file; /* or NULL */
    int line, column; /* 0 if not known */
};

/* The function itself, or a copy of another that is inlined in it. */
struct source_scope {
    const char *name, *linked_name;    /* as in struct function_name */
    const struct source_scope *parent; /* NULL for the function itself */
    unsigned depth;
    size_t inner_count; /* of the scopes that follow it in the list, and lie within it */
    struct code_ranges ranges;
    struct source_position declared, called;
    uint64_t stated_entry; /* DW_AT_entry_pc, or 0 */
    /* gcc has split this off its parent as a function, and inlined it again. It is no call. */
    bool is_part;
    bool has_entry;
    Dwarf_Die entry;
};

struct source_row {
    uint64_t address;
    struct source_position position;
    bool is_statement, ends_prologue;
};

struct source_function {
    uint64_t address;
    struct {
        VECTOR_OF(struct source_scope);
    } scopes; /* each before those within it */
    struct {
        VECTOR_OF(struct source_row);
    } rows; /* by address; of several at one, the last is that of the instruction */
    /* The compiler has put one row where each statement starts, and no other row is a statement's. gcc does when it
     * optimises. */
    bool marks_statements;
    bool is_go; /* whose compiler repeats no code */
    struct control_graph graph;
};

void source_function_from_dwarf(struct source_function *function, const struct dwarf_function *described,
                                struct debug_file *debug, struct arena *arena);
struct go_function;
void source_function_from_go(struct source_function *function, const struct go_function *described,
                             struct arena *arena);

/* The DWARF of a scope, which for Go code is looked up. False if there is none. */
bool source_scope_entry(const struct source_scope *scope, struct elf_image *image, struct debug_file *debug,
                        Dwarf_Die *out);

static inline bool source_scope_holds(const struct source_scope *outer, const struct source_scope *inner)
{
    return inner >= outer && inner <= outer + outer->inner_count;
}

/* The innermost that has the instruction. */
const struct source_scope *source_scope_at(const struct source_function *function, uint64_t address);
/* The row of the instruction, or NULL. */
const struct source_row *source_row_at(const struct source_function *function, uint64_t address);
/* The index of the first row at `address` or beyond. */
size_t source_row_from(const struct source_function *function, uint64_t address);
/* Where the function's own statements start, after the code that sets up its frame. */
uint64_t source_prologue_end(const struct source_function *function);

/* Units may spell one path differently, so only the last parts are compared. */
bool source_same_file(const char *first, const char *second);
