/* Finds the modules of a core file, and the files on this machine that match them. */
#pragma once

#include "target/core/core_notes.h"

/* Appends to `out`, and to the snapshot's identities. Also sorts the snapshot's regions, names them, and adds those
 * that the core lists only as mapped files. The modules live in `arena`, and the caller closes their images. */
void core_modules_find(struct snapshot *snapshot, const struct core_facts *facts, struct elf_pool *pool,
                       struct arena *arena, struct modules *out);
