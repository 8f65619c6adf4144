#include "engine/kernel/uprobes/late_gaps.h"

#include "base/clock.h"

#define PATIENCE SECOND
#define DISTRUST (2 * SECOND) /* longer than it takes to find what a skipped hold was for */

struct late_gap {
    const char *file;
    pid_t id; /* 0 once it has been held or told of */
    uint64_t due;
};

bool late_gaps_trust_holds(const struct late_gaps *gaps)
{
    return !gaps->last_skip || clock_now() - gaps->last_skip > DISTRUST;
}

void late_gaps_note(struct late_gaps *gaps, const char *file, pid_t id, bool may_be_held)
{
    uint64_t due = may_be_held && late_gaps_trust_holds(gaps) ? clock_now() + PATIENCE : 0;
    VECTOR_PUSH(&gaps->arena, gaps, (struct late_gap){arena_string(&gaps->arena, file), id, due});
    if (!due)
        late_gaps_tell(gaps, false);
}

void late_gaps_note_skip(struct late_gaps *gaps)
{
    gaps->last_skip = clock_now();
    late_gaps_tell(gaps, true);
}

void late_gaps_note_hold(struct late_gaps *gaps, pid_t id)
{
    VECTOR_EACH(gap, gaps)
        gap->id = gap->id == id ? 0 : gap->id;
}

void late_gaps_tell(struct late_gaps *gaps, bool is_ending)
{
    bool has_more = false;
    VECTOR_EACH(gap, gaps) {
        if (gap->id && (is_ending || gap->due <= clock_now())) {
            warn_user(gaps->warner, "missed what fired in %s before it got its probes", gap->file);
            gap->id = 0;
        }
        has_more |= gap->id;
    }
    if (has_more)
        return;
    arena_free(&gaps->arena);
    *gaps = (struct late_gaps){gaps->warner, .last_skip = gaps->last_skip};
}
