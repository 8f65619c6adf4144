#include "engine/kernel/kprobes.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An event is GROUP/fathom_PID_NUMBER. */
#define GROUP "fathom"
#define PREFIX "fathom_"

enum { OPEN_CALLS = 2048, LIST_LIMIT = 64 << 20 };

struct kprobes {
    int folder, definitions;
    unsigned count;
};

static void read_file(const struct kprobes *kprobes, const char *name, struct text *out)
{
    SCOPED(descriptor_close) int file = openat(kprobes->folder, name, O_RDONLY | O_CLOEXEC);
    error_free(file_read_descriptor(file, name, LIST_LIMIT, out));
}

/* The tracer whose event this is, or 0. */
static pid_t owner_of(const char *event)
{
    return event && string_starts_with(event, PREFIX) ? (pid_t)strtol(event + strlen(PREFIX), NULL, 10) : 0;
}

/* Removes our own definitions, and those of tracers that are gone. The kernel keeps any that is in use. */
static void sweep(const struct kprobes *kprobes)
{
    SCOPED(text_free) struct text list = {0};
    read_file(kprobes, "kprobe_events", &list);
    for (char *rest = list.bytes; rest;) {
        char *line = strsep(&rest, "\n");
        *strchrnul(line, ' ') = '\0';
        const char *group = strstr(line, ":" GROUP "/");
        pid_t owner = group ? owner_of(group + strlen(":" GROUP "/")) : 0;
        if (owner > 0 && (owner == getpid() || (kill(owner, 0) != 0 && errno == ESRCH)))
            dprintf(kprobes->definitions, "-%s\n", group);
    }
}

static int mount_tracefs(void)
{
    SCOPED(descriptor_close) int system = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (system < 0 || fsconfig(system, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return fsmount(system, FSMOUNT_CLOEXEC, 0);
}

struct error *kprobes_open(struct kprobes **out)
{
    int folder = mount_tracefs();
    int definitions = folder < 0 ? -1 : openat(folder, "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (definitions < 0) {
        descriptor_close(&folder);
        return error_advise(error_system(errno, "cannot define kprobes"),
                            "that needs tracefs, CAP_SYS_ADMIN in the first user namespace, and no lockdown");
    }
    *out = memory_allocate(1, sizeof **out);
    **out = (struct kprobes){folder, definitions};
    sweep(*out);
    return NULL;
}

void kprobes_close(struct kprobes **kprobes)
{
    if (!*kprobes)
        return;
    sweep(*kprobes);
    close((*kprobes)->definitions);
    close((*kprobes)->folder);
    free(*kprobes);
    *kprobes = NULL;
}

/* A kprobe that is placed by name is placed anew each time that its module is loaded, before the module runs. */
int kprobes_add(struct kprobes *kprobes, const struct probe *probe, const struct function_site *site)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *event = arena_format(&arena, GROUP "/" PREFIX "%d_%u", getpid(), kprobes->count++);
    const char *kind = site->is_return ? arena_format(&arena, "r%d", OPEN_CALLS) : "p";
    const char *place = site->in_module && probe->sites.count == 1
                            ? arena_format(&arena, "%s:%s", probe->name.module, probe->name.function)
                            : arena_format(&arena, "0x%" PRIx64, site->address);
    if (strpbrk(place, " \t\n#"))
        return -EINVAL;
    if (dprintf(kprobes->definitions, "%s:%s %s\n", kind, event, place) < 0)
        return -errno;

    SCOPED(text_free) struct text id = {0};
    read_file(kprobes, arena_format(&arena, "events/%s/id", event), &id);
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof attributes, .config = strtoull(text_string(&id), NULL, 10)};
    int descriptor = (int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
    return descriptor < 0 ? -errno : descriptor;
}

/* Each line is an event, its hits and its misses. */
uint64_t kprobes_count_missed(const struct kprobes *kprobes)
{
    SCOPED(text_free) struct text list = {0};
    read_file(kprobes, "kprobe_profile", &list);
    uint64_t missed = 0;
    for (char *rest = list.bytes; rest;) {
        const char *line = strsep(&rest, "\n");
        if (owner_of(line + strspn(line, " ")) == getpid())
            missed += strtoull(strrchr(line, ' '), NULL, 10);
    }
    return missed;
}
