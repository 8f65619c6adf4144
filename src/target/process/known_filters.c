#include "target/process/known_filters.h"

enum { MOST_SHOWN = 64 };

void sandbox_note_filter(struct process *process, struct seccomp_program program)
{
    struct shown_filters *shown = process_shown_filters(process);
    if (shown->count == MOST_SHOWN)
        return;
    program.instructions =
        arena_copy(&shown->arena, program.instructions, program.count * sizeof *program.instructions);
    VECTOR_PUSH(&shown->arena, shown, program);
}

void sandbox_inherit(struct process *child, struct process *parent)
{
    VECTOR_EACH(program, process_shown_filters(parent))
        sandbox_note_filter(child, *program);
    process_shown_filters(child)->is_incomplete = process_shown_filters(parent)->is_incomplete;
}

/* The tracer makes much the same calls as it needs of the process, so a filter that both have is taken to allow them.
 * Which thread installed which of the rest is not known, so a thread that has any is taken to have all. */
struct seccomp_filters sandbox_filters(struct process *process, pid_t stopped_thread, struct arena *arena)
{
    struct seccomp_filters filters = seccomp_read(stopped_thread, arena);
    struct shown_filters *shown = process_shown_filters(process);
    if (filters.unread)
        filters.unread -= smaller(filters.unread, seccomp_count_shared(process_id(process)));
    shown->is_incomplete |= filters.unread > shown->count;
    if (!filters.unread || shown->is_incomplete)
        return filters;
    VECTOR_EACH(program, shown)
        VECTOR_PUSH(arena, &filters, *program);
    filters.unread = 0;
    return filters;
}
