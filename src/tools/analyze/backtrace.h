/* A stack as people read it: names, lines, inlined frames and arguments, with recursion folded. */
#pragma once

#include "image/dwarf/frame_arguments.h"
#include "managed/process.h"
#include "target/unwind/unwind.h"

struct call {
    size_t number; /* counting inlined frames and folded ones, as debuggers do */
    const struct frame *frame;
    const char *function; /* or NULL */
    const char *file;     /* or NULL */
    int line;
    bool is_inlined;
    struct arguments arguments;
    size_t folded; /* how many frames are left out after this one */
    size_t period; /* they repeat the last so many calls; 0 if they are merely too many */
    const struct managed_frame
        *managed; /* if it is a language's: then `frame` runs it, and it takes no number of its own */
};

static inline bool call_is_guess(const struct call *call)
{
    return call->frame->is_guess && !call->managed;
}

struct backtrace {
    VECTOR_OF(struct call);
};

/* It lives in the snapshot's arena. */
struct backtrace backtrace_describe(struct snapshot *snapshot, const struct stack *stack, bool with_arguments);
/* The same, with a language's frames among the native ones. `managed` may be NULL. */
struct backtrace backtrace_of_thread(struct snapshot *snapshot, const struct stack *stack,
                                     const struct managed_thread *managed, bool with_arguments);
struct backtrace backtrace_of_exception(struct snapshot *snapshot, const struct managed_exception *exception);

/* The innermost call, from `first` outwards, that is the program's own and not its language's library's; failing that,
 * the call at `first`; or NULL. */
const struct call *backtrace_blame(const struct backtrace *backtrace, const struct frame *first);
/* The same among a language's calls; NULL if there are none. */
const struct call *backtrace_managed_blame(const struct backtrace *backtrace);
/* Whether it is the library's of C, C++, Rust or Go, as far as can be told without debug files. */
bool frame_is_in_runtime(const struct frame *frame);

/* The function's name; or the module and an offset; or the address. */
const char *call_name(struct arena *arena, const struct call *call);
/* The name, then the file and line in brackets if they are known. */
const char *call_place(struct arena *arena, const struct call *call);
