/* What the kernel has written in its log about an oops or a panic. Lines that a program wrote there do not count. */
#pragma once

#include "target/kernel/stopped/message_ring.h"
#include "tools/kernel/named_stack.h"

struct oops {
    const char *cause; /* the kernel's own line, or NULL if there was no oops */
    const char *verdict, *title;
    bool has_address;
    uint64_t address;
    const char *access; /* "read", "wrote to" or "jumped to"; or NULL */
    size_t first_message;
    struct named_stack stack; /* as it was logged */
};

/* The first or the last that the log still holds. */
struct oops oops_find(const struct kernel_messages *log, bool wants_last, struct arena *arena);
/* The message of the last panic, and its index; or NULL. */
const char *oops_find_panic(const struct kernel_messages *log, size_t *index);
