#include "target/process/known_filters.h"

enum { MOST_KNOWN = 64 };

void known_filters_add(struct known_filters *known, struct seccomp_program program)
{
    if (known->count == MOST_KNOWN)
        return;
    program.instructions =
        arena_copy(&known->arena, program.instructions, program.count * sizeof *program.instructions);
    VECTOR_PUSH(&known->arena, known, program);
}

void known_filters_inherit(struct known_filters *child, const struct known_filters *parent)
{
    VECTOR_EACH(program, parent)
        known_filters_add(child, *program);
    child->is_incomplete = parent->is_incomplete;
}

void known_filters_free(struct known_filters *known)
{
    arena_free(&known->arena);
}

/* The tracer makes much the same calls as it needs of the process, so a filter that both have is taken to allow them.
 * Which thread installed which of the rest is not known, so a thread that has any is taken to have all. */
struct seccomp_filters known_filters_of_thread(struct known_filters *known, pid_t process, pid_t stopped_thread,
                                               struct arena *arena)
{
    struct seccomp_filters filters = seccomp_read(stopped_thread, arena);
    if (filters.unread)
        filters.unread -= smaller(filters.unread, seccomp_count_shared(process));
    known->is_incomplete |= filters.unread > known->count;
    if (!filters.unread || known->is_incomplete)
        return filters;
    VECTOR_EACH(program, known)
        VECTOR_PUSH(arena, &filters, *program);
    filters.unread = 0;
    return filters;
}
