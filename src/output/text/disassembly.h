/* What fathom dis prints. */
#pragma once

#include "consume/coverage.h"
#include "output/printer.h"

void render_disassembly(struct printer *printer, const struct covered_instructions *instructions);
void render_disassembly_json(struct text *out, const struct covered_instructions *instructions, uint64_t losses);
