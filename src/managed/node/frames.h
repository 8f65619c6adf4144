/* From the words that probe/v8_walk.h gives for a frame, to the functions that run in it. */
#pragma once

#include "managed/node/functions.h"

/* Adds them, the innermost first; or nothing, if the objects are not the ones that the walk saw. */
void v8_name_frame(struct v8_memory *memory, struct v8_lines *lines, const struct rt_jit_frame *frame,
                   struct managed_frames *out);
/* What to call the code itself, where it stands for no functions or those cannot be told. */
const char *v8_name_of_code(struct v8_memory *memory, const struct rt_jit_frame *frame);
