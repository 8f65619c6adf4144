#include "tools/truss/under_way.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

bool under_way_is_target(const struct targets *targets, const struct selector *selector, pid_t id)
{
    while (id > 0 && id != getpid()) {
        VECTOR_EACH(given, &targets->ids)
            if (*given == id)
                return true;
        SCOPED(descriptor_close) int directory = procfs_open_thread(id);
        if (directory >= 0 && selector_is_given(selector) && selector_chooses(selector, directory))
            return true;
        id = targets->follows ? procfs_parent_of_program(directory) : 0;
    }
    return false;
}

/* The file has the call's number and its arguments; or -1, or "running". */
static void look_at_process(pid_t id, const struct call_selection *selection, struct pairing *pairing)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(descriptor_close) int memory = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
    struct ids threads = {0};
    error_free(procfs_list(directory, "task", &arena, &threads));
    VECTOR_EACH(thread, &threads) {
        SCOPED(text_free) struct text line = {0};
        error_free(procfs_read_thread(directory, *thread, "syscall", &line));
        char *next = NULL;
        unsigned long number = strtoul(text_string(&line), &next, 10);
        if (next == text_string(&line) || number >= SYSCALL_NUMBERS || !selection->has[number])
            continue;
        uint64_t arguments[SYSCALL_PARAMETERS];
        for (size_t index = 0; index < SYSCALL_PARAMETERS; index++)
            arguments[index] = strtoull(next, &next, 16);
        pairing_take_sleeper(pairing, (struct moment){id, *thread, clock_now()}, number, arguments, memory);
    }
}

void under_way_find(const struct targets *targets, const struct selector *selector,
                    const struct call_selection *selection, struct pairing *pairing)
{
    if (targets->command)
        return;
    SCOPED(arena_free) struct arena arena = {0};
    struct ids ids = targets->ids;
    if (targets->follows || selector_is_given(selector)) {
        ids = (struct ids){0};
        error_free(procfs_list(AT_FDCWD, "/proc", &arena, &ids));
    }
    VECTOR_EACH(id, &ids)
        if (under_way_is_target(targets, selector, *id))
            look_at_process(*id, selection, pairing);
}
