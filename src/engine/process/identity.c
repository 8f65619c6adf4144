#include "engine/process/identity.h"

#include "target/process/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A descriptor's link has the rights with which its file was opened. */
static bool may_have_name_open(const struct process *process)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(process));
    struct ids descriptors = {0};
    struct error *error = procfs_list(living.directory, "fd", &arena, &descriptors);
    bool may = error;
    error_free(error);
    VECTOR_EACH(descriptor, &descriptors) {
        char target[PATH_MAX] = "";
        struct stat link;
        const char *name = arena_format(&arena, "fd/%d", *descriptor);
        if (readlinkat(living.directory, name, target, sizeof target - 1) > 0 && string_ends_with(target, "/comm"))
            may |= fstatat(living.directory, name, &link, AT_SYMLINK_NOFOLLOW) == 0 && link.st_mode & S_IWUSR;
    }
    return may;
}

void identity_let_remember(const struct process_engine *engine, const struct tracee *tracee)
{
    uint32_t facts = 0;
    if ((!engine->reads_names && !engine->reads_ids) ||
        pread(tracee->memory, &facts, sizeof facts, IN_GATE(tracee, may_remember)) != sizeof facts || facts)
        return;
    facts = 1 << RT_FACT_USER | 1 << RT_FACT_GROUP;
    facts |= engine->reads_names && !may_have_name_open(tracee->process) ? 1 << RT_FACT_NAME : 0;
    (void)!pwrite(tracee->memory, &facts, sizeof facts, IN_GATE(tracee, may_remember));
}
