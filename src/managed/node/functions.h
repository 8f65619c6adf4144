/* The name, the file and the lines of a function, which is given by its SharedFunctionInfo. */
#pragma once

#include "managed/node/objects.h"
#include "managed/process.h"

/* V8 seldom keeps the ends of a script's lines, so they are found in its text, and remembered here. A zeroed one is
 * empty. */
struct v8_lines {
    struct table scripts;
    struct arena arena;
    size_t count;
    uint64_t scripts_distance; /* for v8_find_function() */
};

/* A position counts characters from the start of the script. */
enum { V8_NO_POSITION = -1 };

/* Reads a table that maps offsets in code to positions. Gives the last entry at or before `offset`, or 0. */
uint64_t v8_source_entry_at(struct cursor table, int64_t offset);
int64_t v8_entry_position(uint64_t entry);
/* Which of its code's inlined calls the position is in; or -1. */
int64_t v8_entry_inlining(uint64_t entry);

uint64_t v8_script_of(struct v8_memory *memory, uint64_t shared);
uint64_t v8_bytecode_of(struct v8_memory *memory, uint64_t shared);
int64_t v8_position_in_bytecode(struct v8_memory *memory, uint64_t bytecode, int64_t offset);
/* "" for one that has no name, and NULL if it cannot be read. */
const char *v8_function_name(struct v8_memory *memory, uint64_t shared);
/* Gives `frame` the file that V8 knows by this name. */
void v8_set_file(struct arena *arena, const char *name, struct managed_frame *frame);

/* Returns false, and adds nothing, if the function cannot be read. */
bool v8_add_frame(struct v8_memory *memory, struct v8_lines *lines, uint64_t shared, int64_t position,
                  struct managed_frames *out);
