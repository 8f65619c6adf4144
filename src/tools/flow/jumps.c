#include "tools/flow/jumps.h"

#include "base/table.h"
#include "providers/pattern.h"

#include <string.h>

/* As in flow-jumps.d. */
static const char *const globs[] = {
    "swapcontext", "setcontext",         "gogo",   "runtime.mcall", "runtime.morestack", "runtime.goexit1",
    "*_fcontext",  "_Unwind_[RF][aeo]*", "execve", "*longjmp",      "__longjmp_chk"};

static const char *const savers[] = {"setjmp", "_setjmp", "__setjmp", "sigsetjmp", "__sigsetjmp"};
static const char *const jumpers[] = {"longjmp", "_longjmp", "siglongjmp", "__libc_siglongjmp", "__longjmp_chk"};

static bool matches_any(const char *const *patterns, size_t count, const struct probe *probe)
{
    for (size_t index = 0; index < count; index++)
        if (field_matches(patterns[index], probe->name.function))
            return true;
    return false;
}

bool jumps_may_need(const struct probe *probe)
{
    return probe->flow != PROBE_FLOW_SYSCALL && probe->flow != PROBE_FLOW_SYSRETURN &&
           matches_any(globs, COUNT_OF(globs), probe);
}

bool jumps_is_longjmp(const struct probe *probe)
{
    return probe->flow == PROBE_FLOW_CALL && strstr(probe->name.function, "longjmp") &&
           matches_any(jumpers, COUNT_OF(jumpers), probe);
}

bool jumps_have_recorded(const struct firing *firing)
{
    return firing->action_count == 2;
}

void jumps_follow(struct jumps *jumps, struct call_pairing *pairing, const struct firing *firing)
{
    uint64_t buffer = firing->actions[0].values[0].integer;
    bool is_jump = firing->actions[1].values[0].integer;
    const struct path *process = call_pairing_place_of(pairing, firing->thread);
    const uint64_t key[] = {buffer, (uintptr_t)process};
    size_t slot = hash_bytes(key, sizeof key) % JUMP_BUFFERS;
    if (!is_jump && matches_any(savers, COUNT_OF(savers), firing->probe)) {
        jumps->saved[slot].process = process;
        jumps->saved[slot].buffer = buffer;
        jumps->saved[slot].position = firing->stack_pointer;
    } else if (is_jump && jumps->saved[slot].buffer == buffer && jumps->saved[slot].process == process &&
               jumps_is_longjmp(firing->probe)) {
        call_pairing_jump(pairing, firing, jumps->saved[slot].position);
    }
}
