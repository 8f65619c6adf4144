/* The VM's Java threads, and their frames. */
#pragma once

#include "managed/jvm/methods.h"

/* A frame of the machine that runs generated code. */
struct jvm_activation {
    struct jvm_site site;
    uint64_t sp, fp, caller_sp;
    bool is_interrupted;
};

struct jvm_thread {
    uint64_t address; /* of its JavaThread */
    uint64_t object;  /* its java.lang.Thread; or 0 */
    pid_t id;         /* the inner one */
    /* The rest are for jvm_thread_read_frames(). */
    struct managed_thread managed;
    struct {
        VECTOR_OF(struct jvm_activation);
    } activations;
    const struct stack *stack;
    struct jvm_frozen frozen;
};

struct jvm_threads {
    VECTOR_OF(struct jvm_thread);
    struct table by_id, by_address;
};

/* False if the list is damaged. What came before the damage is kept. */
bool jvm_threads_read(struct jvm *jvm, struct jvm_threads *out);
/* These two give NULL if there is none. */
struct jvm_thread *jvm_thread_with_id(const struct jvm_threads *threads, pid_t id);
struct jvm_thread *jvm_thread_at(const struct jvm_threads *threads, uint64_t address);

struct generated_code jvm_generated_code(struct jvm *jvm);
/* `stack` has been unwound with that. Where it ends too soon, or is empty, the rest is found by what the thread noted
 * as it left Java. */
void jvm_thread_read_frames(struct jvm *jvm, struct jvm_thread *thread, const struct stack *stack);
/* The same for one whose native frames are of no interest, which is quicker. `native` may be NULL. */
void jvm_thread_read_java_frames(struct jvm *jvm, struct jvm_thread *thread, const struct thread *native);

/* The address of the first local of an interpreted frame. The others lie below it. */
uint64_t jvm_first_local(struct jvm *jvm, const struct jvm_activation *activation);
/* Whether a virtual thread has ever been made. */
bool jvm_has_virtual_threads(struct jvm *jvm);
