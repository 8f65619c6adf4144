/* Finds what probe/jvm_frozen.h needs to know of a VM. Its tables tell none of that. */
#pragma once

#include "managed/jvm/layout.h"

/* Adds it to a layout that has been read. If any is lacking, a stack is cut short where the frames in the heap are. */
void jvm_chunks_describe(struct snapshot *snapshot, struct jvm_layout *layout);
