/* What each language's folder offers. managed/runtimes.c lists them. Any function may be NULL. */
#pragma once

#include "base/cursor.h"
#include "managed/death.h"
#include "managed/process.h"
#include "managed/tasks.h"
#include "probe/stacks.h"

struct stack_copy {
    uint64_t start, length;
    const uint8_t *bytes;
};

/* The name of a frame that stands for functions that cannot be told. */
#define MANAGED_UNKNOWN "[unknown]"

/* What a probe would have made of a frame of generated code. */
struct jit_step {
    struct rt_unwind_rule rule;
    struct rt_jit_frame frame;
    bool hides_caller; /* which is a part of the same frame of the language */
    /* For a runtime that must read the frame. It is given these, and gives `caller` in the place of a rule. */
    uint64_t sp, fp;
    struct stack_copy stack;
    struct {
        bool is_told;
        uint64_t pc, sp;   /* or 0 if it cannot be found */
        uint64_t fp_place; /* or 0 if the frame pointer is unchanged */
    } caller;
};

/* For a runtime that generates code: the tracer's side of probe/jit.h. The process runs on meanwhile, so each read must
 * be checked. */
struct managed_jit {
    /* Fills `out` but for its process and its salt, and returns a state that does not refer to the snapshot. Without a
     * state, `*problem` says why; if that is NULL too, the runtime is still starting and will be asked again. */
    void *(*open)(struct snapshot *snapshot, struct rt_jit *out, const char **problem);
    /* Adds the frames that one frame of the machine stands for, or none if they cannot be told. If only the inlined
     * ones cannot, the first is MANAGED_UNKNOWN. They live in the arena of `memory`, which is from
     * live_snapshot_of_memory(). */
    void (*name)(void *state, struct snapshot *memory, const struct rt_jit_frame *frame, struct managed_frames *out);
    void (*close)(void *state);
    /* Optional. Lets the tracer finish a walk from a copy of the stack. False if the code is not the runtime's. */
    bool (*find_step)(void *state, struct snapshot *memory, uint64_t site, bool is_interrupted, struct jit_step *out);
    /* Optional. A probe has called rt_want_jit(), though the process has an rt_jit. */
    void (*serve)(void *state, struct snapshot *memory);
    /* Optional. Why `name` has just given no frames, if the user should know; or NULL. */
    const char *(*problem)(void *state);
    /* Optional. Does the slow part of `open` beforehand, for a file that a launcher is about to load. */
    void (*prepare)(struct elf_image *image);
    bool generates_all; /* no frame in a file is the language's */
};

struct rt_interpreter;

/* For a runtime whose probes walk the frames of an interpreter, and send the parts of their code: see probe/managed.h.
 */
struct managed_interpreter {
    /* False if the file has none. `*problem` is set if it has one that cannot be read. */
    bool (*describe_file)(struct elf_image *image, struct rt_interpreter *out, const char **problem);
    /* Gives UTF-8. */
    const char *(*decode)(struct arena *arena, struct cursor characters, uint64_t width);
    /* 0 if the instruction has no line. */
    int (*line_at)(struct cursor lines, int first_line, uint64_t instruction);
    /* The part of a file's path that stands before a function's name. */
    const char *(*module_of)(const char *file);
    bool (*is_library)(const char *file);
};

/* For a runtime that schedules tasks of its own. */
struct managed_scheduler {
    /* These two give NULL and false for a process without the runtime. */
    struct managed_tasks *(*read_tasks)(struct snapshot *snapshot, const struct task_request *request);
    /* False too unless the first thread, whose stack is given, is the `dying_thread`. */
    bool (*read_death)(struct snapshot *snapshot, const struct stack *stack, struct managed_death *out);
    enum task_frame_kind (*frame_kind)(const struct frame *frame);
};

struct heap_reader;
struct managed_events;
struct managed_sites;

struct managed_runtime {
    const char *language;
    /* `out` has its language. */
    void (*read)(struct snapshot *snapshot, struct managed_process *out);
    /* The thread on which the runtime has begun to end the process, though there is no signal; or NULL. */
    const struct thread *(*dying_thread)(struct snapshot *snapshot);
    const struct managed_jit *jit;
    const struct heap_reader *heap;                  /* see managed/heap.h */
    void (*find_sites)(struct managed_sites *sites); /* see managed/sites.h */
    const struct managed_events *events;             /* see managed/events.h */
    const struct managed_interpreter *interpreter;
    const struct managed_scheduler *scheduler;
};
