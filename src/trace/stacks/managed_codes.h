/* The tracer's side of probe/managed.h: tells probes of interpreters, and names the frames that they record. */
#pragma once

#include "target/symbols/locations.h"
#include "trace/stacks/jit_processes.h"

struct managed_codes;

/* Only before there are engines. */
struct managed_codes *managed_codes_create(const struct shared_tables *shared, struct jit_processes *jits,
                                           struct warner warner);
/* The rest take NULL, for a program that records no such frames. */
void managed_codes_destroy(struct managed_codes *codes);
/* The number by which probes know the file's interpreter, from 1; or 0. */
uint32_t managed_codes_add_file(struct managed_codes *codes, const struct module *module);
/* Takes the parts that probes have sent. */
void managed_codes_serve(struct managed_codes *codes);
/* Names a frame that the tracer has found itself, and gives its word. This one does not take NULL. */
uint64_t managed_codes_add_generated(struct managed_codes *codes, uint64_t salt, const struct rt_jit_frame *frame);
/* Forgets all, if that is too much. Probes then tell of their code again. */
void managed_codes_review(struct managed_codes *codes);
/* The location for a word of RT_MANAGED_FRAME. */
uint64_t managed_codes_locate(struct managed_codes *codes, struct locations *locations, uint64_t word);
/* Appends the locations for a word of RT_JIT_FRAME: at least one, and more where calls were inlined. Gives their
 * `imprecision`. */
const char *managed_codes_locate_generated(struct managed_codes *codes, struct locations *locations, uint64_t word,
                                           struct text *out);
