#include "engine/patched/locks.h"

#include "base/clock.h"
#include "image/elf/elf_image.h"
#include "target/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define PATIENCE (10 * SECOND)
#define FIRST_TURN_BYTE (INT64_C(0x66617468) << 24) /* far beyond the end of any file */

bool nap_for_lock(uint64_t start)
{
    enum { LONGEST_NAP_MICROSECONDS = 4000 };
    usleep(arc4random_uniform(LONGEST_NAP_MICROSECONDS));
    return clock_now() - start < PATIENCE;
}

static int try_lock(const struct process *process, const char *folder, int kind)
{
    int lock = openat(process_directory(process), folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, kind | LOCK_NB) != 0)
        descriptor_close(&lock);
    return lock;
}

int try_lock_process(const struct process *process)
{
    return try_lock(process, ".", LOCK_EX);
}

int claim_new_program(const struct process *process)
{
    return try_lock(process, "task", LOCK_SH);
}

bool is_new_program_claimed(const struct process *process)
{
    SCOPED(descriptor_close) int lock = try_lock(process, "task", LOCK_EX);
    return lock < 0 && errno == EWOULDBLOCK;
}

/* The helper process of a tracer that was killed keeps the lock until it has finished its step. */
struct error *lock_process(const struct process *process, int *lock)
{
    for (uint64_t start = clock_now(); (*lock = try_lock_process(process)) < 0;) {
        if (errno != EWOULDBLOCK)
            return error_system(errno, "cannot lock process %d", process_id(process));
        if (!nap_for_lock(start))
            return error_numbered(EBUSY, error_new("another fathom is changing the probes in process %d, and has not "
                                                   "finished in %d s",
                                                   process_id(process), (int)(PATIENCE / SECOND)));
    }
    return NULL;
}

static struct flock byte_of(enum file_turn turn, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = FIRST_TURN_BYTE + turn, .l_len = 1};
}

void end_file_turn(const struct elf_image *image, enum file_turn turn)
{
    struct flock own = byte_of(turn, F_UNLCK);
    fcntl(elf_image_descriptor(image), F_OFD_SETLK, &own);
}

/* A file that is open only for reading takes only locks that are shared. So each kind marks a byte of its own, and then
 * asks whether the other's is marked. */
bool try_file_turn(const struct elf_image *image, enum file_turn turn)
{
    struct flock own = byte_of(turn, F_RDLCK);
    struct flock other = byte_of(!turn, F_WRLCK);
    int file = elf_image_descriptor(image);
    bool is_free = fcntl(file, F_OFD_SETLK, &own) != 0 || fcntl(file, F_OFD_GETLK, &other) != 0 ||
                   other.l_type == F_UNLCK || other.l_len != 1;
    if (!is_free)
        end_file_turn(image, turn);
    return is_free;
}

void take_file_turn(const struct elf_image *image, enum file_turn turn)
{
    for (uint64_t start = clock_now(); !try_file_turn(image, turn) && nap_for_lock(start);)
        continue;
}
