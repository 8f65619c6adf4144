/* VMCOREINFO: the lines of KEY=VALUE that a kernel keeps in its memory for those who read a dump of it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define VMCOREINFO_START "OSRELEASE="

/* Safe to show. NULL if the key is not there. */
const char *vmcoreinfo_text(const char *vmcoreinfo, const char *key, struct arena *arena);
MUST_CHECK struct error *vmcoreinfo_number(const char *vmcoreinfo, const char *key, uint64_t *out);
