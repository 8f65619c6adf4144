/* A thread's call of futex(), and what the readers of each C library's objects share. */
#pragma once

#include "target/c_library.h"
#include "tools/analyze/hang/wait.h"

enum { HIGHEST_THREAD_ID = 1 << 22 };

struct futex {
    struct snapshot *snapshot;
    const struct c_library *library;
    const struct stack *stack;
    uint64_t address;
    uint32_t expected;
    int command;
    bool is_private, is_timed, is_by_real_time;
};

/* The 32-bit word at this distance from the one that is waited on, or 0. */
uint32_t futex_word(const struct futex *futex, int offset);

/* A wait for the object at `address`, which is named by `words` and its symbol. */
struct wait futex_object(const struct futex *futex, enum wait_kind kind, const char *words, uint64_t address);

/* Whether one of the innermost frames has a symbol that contains `part`. */
bool futex_is_within(const struct futex *futex, const char *part);

/* Whether the word is a variable of one of the innermost frames. */
bool futex_is_on_stack(const struct futex *futex);

/* The first value that passes `test`, among the thread's registers and the innermost words of its stack; or 0. */
uint64_t futex_find_pointer(const struct futex *futex, bool (*test)(const struct futex *futex, uint64_t pointer));

/* If the word lies in the record of a thread, at most `reach` bytes in, makes `out` the wait for that thread's end. */
bool futex_find_join(const struct futex *futex, uint64_t reach, struct wait *out);
