#include "target/process/daemon.h"

#include "image/elf/elf_image.h"
#include "target/process/procfs.h"
#include "target/space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void report_new_parent(pid_t first_parent, int channel)
{
    while (getppid() == first_parent)
        usleep(100);
    _exit(write(channel, &(pid_t){getppid()}, sizeof(pid_t)) < 0);
}

/* Init, or the nearest ancestor that has asked for the job. Nothing shows which, so an orphan is made to see. */
static pid_t find_adopter(void)
{
    int ends[2];
    pid_t adopter = -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return adopter;
    pid_t child = _Fork();
    if (child == 0) {
        pid_t self = getpid();
        if (_Fork() == 0)
            report_new_parent(self, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    (void)!read(ends[0], &adopter, sizeof adopter);
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return adopter;
}

static bool runs_program_of(struct process *process, int directory)
{
    struct stat theirs;
    struct stat ours;
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_program && (*module)->image && fstat(elf_image_descriptor((*module)->image), &ours) == 0)
            return fstatat(directory, "exe", &theirs, 0) == 0 && theirs.st_dev == ours.st_dev &&
                   theirs.st_ino == ours.st_ino;
    return false;
}

pid_t daemon_find(struct process *launched)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids ids = {0};
    pid_t adopter = 0;
    struct process_end end;
    if (process_was_launched(launched) && process_has_ended(launched, &end))
        error_free(procfs_list(AT_FDCWD, "/proc", &arena, &ids));
    /* Ids rise until they wrap round, which spares a look at most processes. */
    pid_t first = process_id(launched);
    pid_t last = ids.count ? procfs_last_id() : 0;
    VECTOR_EACH(id, &ids) {
        if (last >= first ? *id <= first || *id > last : *id <= first && *id > last)
            continue;
        SCOPED(descriptor_close) int directory = procfs_open_thread(*id);
        SCOPED(text_free) struct text status = {0};
        error_free(procfs_read_living(directory, "status", &status));
        if (procfs_shows_death(&status) || procfs_start_time(directory) < end.start_time ||
            !(getpgid(*id) == getpgrp() || runs_program_of(launched, directory)))
            continue;
        adopter = adopter ?: find_adopter();
        if (procfs_number(&status, "\nPPid:") == adopter)
            return *id;
    }
    return 0;
}
