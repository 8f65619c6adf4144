/* What fathom dis prints. */
#pragma once

#include "consume/coverage.h"
#include "output/page.h"

void render_disassembly(struct page *page, const struct covered_instructions *instructions);
void render_disassembly_json(struct text *out, const struct covered_instructions *instructions, uint64_t losses);
