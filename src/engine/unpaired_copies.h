/* A script that has a function's return expects one for each entry. So an inlined copy whose return cannot serve it
 * loses its entry too. */
#pragma once

#include "engine/enabled_probe.h"

/* Takes those probes out of `probes`, with any other that has no sites, and tells the user. */
void unpaired_copies_drop(struct enabled_probes *probes, const struct program *program, const struct warner *warner);

/* For a copy of which an engine has left out a site: keeps the other sites of both probes from firing. `memory` is an
 * engine's linear memory. */
void unpaired_copies_mute(const struct enabled_probes *probes, uint8_t *memory);
