#include "engine/process/patch/limits.h"

#include "base/file.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    __rlimit_resource_t resource;
    const char *name, *label; /* the second is in /proc */
} kinds[LIMIT_KINDS] = {
    [LIMIT_ADDRESS_SPACE] = {RLIMIT_AS, "address space", "\nMax address space"},
    [LIMIT_DATA] = {RLIMIT_DATA, "data", "\nMax data size"},
    [LIMIT_LOCKED] = {RLIMIT_MEMLOCK, "locked memory", "\nMax locked memory"},
};

static rlim_t take_limit(char **text)
{
    *text += strspn(*text, " ");
    if (!string_starts_with(*text, "unlimited"))
        return strtoull(*text, text, 10);
    *text += strlen("unlimited");
    return RLIM_INFINITY;
}

/* prlimit() would not tell of another user's process, even to a root that lacks CAP_SYS_RESOURCE. */
static struct rlimit read_limit(const struct process *process, unsigned kind)
{
    SCOPED(text_free) struct text text = {0};
    error_free(procfs_read_living(process_directory(process), "limits", &text));
    char *rest = (char *)strstr(text_string(&text), kinds[kind].label);
    if (!rest)
        return (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    rest += strlen(kinds[kind].label);
    rlim_t soft = take_limit(&rest);
    return (struct rlimit){soft, take_limit(&rest)};
}

static struct error *describe_limit(const struct process *process, unsigned kind, struct rlimit limit)
{
    return error_new("process %d has a limit of %llu kB on its %s, which the memory of the probes would count against",
                     process_id(process), (unsigned long long)limit.rlim_cur >> 10, kinds[kind].name);
}

struct error *limits_check_none(const struct process *process)
{
    for (unsigned kind = LIMIT_ADDRESS_SPACE; kind <= LIMIT_DATA; kind++) {
        struct rlimit limit = read_limit(process, kind);
        if (limit.rlim_cur != RLIM_INFINITY)
            return describe_limit(process, kind, limit);
    }
    return NULL;
}

bool limits_has_locked_memory(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    return procfs_number(&status, "\nVmLck:");
}

/* An eighth of the limit is left for what the process maps later. */
struct error *limits_check_mappings(const struct process *process, size_t mappings, size_t more)
{
    SCOPED(text_free) struct text text = {0};
    error_free(file_read("/proc/sys/vm/max_map_count", 64, &text));
    uint64_t most = strtoull(text_string(&text), NULL, 10);
    if (most && mappings + more > most - most / 8)
        return error_new("process %d has %zu mappings, which is too near vm.max_map_count for it to get ours too",
                         process_id(process), mappings);
    return NULL;
}

static bool is_as_raised(const struct raised_limit *record, struct rlimit now)
{
    return record->raised.rlim_cur && now.rlim_cur == record->raised.rlim_cur;
}

struct error *limits_raise(const struct process *process, struct raised_limits *limits, unsigned kind, uint64_t size)
{
    struct rlimit own = read_limit(process, kind);
    if (own.rlim_cur >= RLIM_INFINITY - size || is_as_raised(&limits->kinds[kind], own))
        return NULL;
    const struct rlimit raised = {own.rlim_cur + size, larger(own.rlim_max, own.rlim_cur + size)};
    if (prlimit(process_id(process), kinds[kind].resource, &raised, NULL) != 0)
        return errno == ESRCH ? NULL : describe_limit(process, kind, own);
    limits->kinds[kind] = (struct raised_limit){own, raised};
    return NULL;
}

void limits_restore(const struct process *process, const struct raised_limits *limits)
{
    for (unsigned kind = 0; kind < LIMIT_KINDS; kind++)
        if (limits->kinds[kind].raised.rlim_cur && is_as_raised(&limits->kinds[kind], read_limit(process, kind)))
            prlimit(process_id(process), kinds[kind].resource, &limits->kinds[kind].own, NULL);
}
