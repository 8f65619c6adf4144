#include "tools/analyze/hang/wait.h"

const char *wait_key(enum wait_kind kind)
{
    static const char *const keys[] = {
        [WAIT_NONE] = "running",    [WAIT_INPUT] = "input",         [WAIT_CALL] = "system-call",
        [WAIT_FUTEX] = "futex",     [WAIT_CONDITION] = "condition", [WAIT_SEMAPHORE] = "semaphore",
        [WAIT_BARRIER] = "barrier", [WAIT_JOIN] = "join",           [WAIT_PIPE] = "pipe",
        [WAIT_CHILD] = "child",     [WAIT_MUTEX] = "mutex",         [WAIT_READ_WRITE_LOCK] = "rwlock",
        [WAIT_ONCE] = "once",       [WAIT_FILE_LOCK] = "file-lock",
    };
    return keys[kind];
}
