#include "tools/flow/thread_places.h"

#include "tools/targets.h"

enum { VALUE_PROCESS, VALUE_IS_NEW_PROGRAM, VALUE_NAME };

/* Threads have names of their own, and a process has that of its main thread. */
static void place(struct thread_places *places, const struct firing *firing, pid_t process, const char *name)
{
    SCOPED(arena_free) struct arena arena = {0};
    void **root = table_slot(&places->by_process, &places->arena, &process, sizeof process);
    if (process == firing->thread && *name)
        *root = profile_process(places->profile, process, name);
    else if (!*root)
        *root = profile_process(places->profile, process, targets_name_of(process, name, &arena));
    call_pairing_place(places->pairing, firing->thread, *root, firing->timestamp);
}

static void take_record(struct thread_places *places, const struct firing *firing, const struct value *values)
{
    SCOPED(arena_free) struct arena arena = {0};
    pid_t process = (pid_t)values[VALUE_PROCESS].integer;
    bool is_new = values[VALUE_IS_NEW_PROGRAM].integer;
    const struct path *former = call_pairing_place_of(places->pairing, firing->thread);
    if (is_new && former && former->routine->process == process)
        call_pairing_end_process(places->pairing, firing->thread, firing->timestamp);
    place(places, firing, process, arena_copy(&arena, values[VALUE_NAME].bytes, values[VALUE_NAME].length));
}

/* For a thread whose record was lost. */
static pid_t look_up_process(pid_t thread)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    return (pid_t)procfs_number(&status, "\nTgid:") ?: thread;
}

bool thread_places_admit(struct thread_places *places, const struct firing *firing)
{
    if (firing->action_count && firing->actions[0].action->kind == ACTION_PRINTF) {
        take_record(places, firing, firing->actions[0].values);
        return false;
    }
    if (call_pairing_place_of(places->pairing, firing->thread))
        return true;
    /* A return before a thread's first entry ends no call that was seen. */
    if (firing->probe->flow == PROBE_FLOW_RETURN || firing->probe->flow == PROBE_FLOW_SYSRETURN)
        return false;
    place(places, firing, look_up_process(firing->thread), "");
    return true;
}
