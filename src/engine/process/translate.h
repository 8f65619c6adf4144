/* Our BPF to the processor's own code, by way of optimize/simplify.h. Each processor implements this. */
#pragma once

#include "compile/link.h"
#include "engine/process/optimize/graph.h"

/* Where the surroundings have a scratch area, the entry is rt_on_site(), and becomes the middle of the stub that a site
 * calls. It saves only the registers that the program's code changes. */
struct translation_request {
    const struct linked_program *program;
    struct surroundings surroundings;
    uint32_t noted_registers; /* a bit for each that it copies into the scratch area */
};

struct translation {
    size_t entry;      /* an offset in the code */
    size_t exit;       /* of a site's stub: where it puts those registers back */
    size_t stack_size; /* the most that it uses of a probe stack, with the head if it is a site's */
};

/* Appends the program to `code`, which must start with a copy of the support code: only that can call it, and it takes
 * the program that follows it directly for that of the sites or of requests. The result can be moved as a whole. */
MUST_CHECK struct error *translate_program(const struct translation_request *request, struct text *code,
                                           struct translation *out);
