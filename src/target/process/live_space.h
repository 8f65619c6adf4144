/* The address space of a running process, read through /proc. */
#pragma once

#include "target/space.h"

struct elf_pool;

/* `directory` is the process's in /proc. It and `pool` must outlive the space, which has no modules until it is
 * refreshed. A refresh fails with ESRCH once the process has ended. */
struct space *live_space_create(int directory, struct elf_pool *pool);
/* A first refresh that opens no file which the process has inherited from `parent`, another live space. One that
 * `is_newborn` has yet to return from its fork, so its mappings are not even read. */
MUST_CHECK struct error *live_space_start_from(struct space *space, const struct space *parent, bool is_newborn);

/* The process's dynamic loader, or NULL if its program is static. */
const struct module *live_space_loader(const struct space *space, int directory);
