/* The steps of probe/jvm_step.h, in a snapshot. */
#pragma once

#include "managed/jvm/vm.h"
#include "managed/runtime.h"

bool jvm_has_code_at(const struct jvm *jvm, uint64_t address);
/* For a frame of generated code. Gives its site, and returns whether it has found the caller's registers. `frozen`
 * goes from step to step. The frames of a virtual thread that are in the heap count as one, of JVM_FROZEN_FRAMES. */
bool jvm_take_step(struct jvm *jvm, const struct frame *frame, struct jvm_frozen *frozen, struct jvm_site *site,
                   struct registers *caller);
/* After a step from that one, gives the site of each of those in turn, and the entry's last. Then it gives false. */
bool jvm_next_frozen(struct jvm *jvm, struct jvm_frozen *frozen, struct jvm_site *out);

/* As managed_jit.find_step, for a frame that has made a call. */
void jvm_step_in_copy(struct jvm *jvm, uint64_t pc, struct jit_step *out);

/* Where a blob's instructions start. */
uint64_t jvm_blob_code(struct jvm *jvm, uint64_t blob);
/* What an interpreted site of the method with this body has as its version. */
uint64_t jvm_method_version(struct jvm *jvm, uint64_t body);
