/* The stack of a stopped kernel in words, and its registers. */
#pragma once

#include "tools/kernel/kernel_view.h"
#include "tools/kernel/module_sources.h"

struct named_frame {
    size_t number;
    uint64_t address;            /* 0 if it is not known */
    const char *module, *symbol; /* or NULL */
    uint64_t offset;
    struct source_place source; /* zeroed if it is not known */
    bool is_inlined;            /* in the next, which has the same number */
    bool was_interrupted;       /* by the frames before it */
    bool is_in_user_mode;
    const char *system_call; /* that such a frame makes, or NULL */
};

/* The innermost frame first. It lives in the view's arena. */
struct named_stack {
    VECTOR_OF(struct named_frame);
    const char *problem; /* why it ends early, or NULL */
};

/* Without `sources` there are no lines, and no inlined functions. */
struct named_stack named_stack_of(struct kernel_view *view, struct module_sources *sources,
                                  const struct kernel_stack *stack);

/* module`symbol+0x1f, or the address. */
const char *named_frame_place(const struct named_frame *frame, struct arena *arena);
/* That with its source line, safe to show. */
const char *named_frame_words(const struct named_frame *frame, struct arena *arena);

void named_stack_add_text(struct kernel_view *view, const struct named_stack *stack);
void named_stack_add_json(struct kernel_view *view, const struct named_stack *stack);

/* One a line, with the symbols that they point at. */
void kernel_report_registers(struct kernel_view *view, const struct registers *registers);
/* Such as "insmod (pid 71)". A failure is left in the reader. */
const char *kernel_task_words(struct kernel_view *view, uint64_t task);
