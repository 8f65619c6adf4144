/* Facts of the machine that not every kernel lets a probe find: see enum rt_figure. */
#pragma once

#include <stdint.h>

/* Fills RT_FIGURES words, each with one store. */
void machine_figures_read(uint64_t *figures);
