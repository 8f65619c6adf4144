#include "tools/dump/core_copy.h"

#include "base/thread.h"
#include "machine/page.h"
#include "target/process/process.h"
#include "target/process/procfs.h"
#include "target/ptrace/helper_process.h"
#include "tools/dump/readable_spans.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A share is what a thread takes at a time; a block stays in the processor's cache between its read and its write. */
enum { SHARE_PAGES = 2048, BLOCK_PAGES = 128, MOST_THREADS = 4 };

struct copy {
    pid_t thread;
    int memory, page_map, core;
    bool is_rehearsal;
    struct spans spans;
    pthread_mutex_t lock; /* over the next two */
    size_t span;
    uint64_t done; /* of that span */
    atomic_int failure;
    atomic_uint_fast64_t unreadable, unknown;
};

static bool take_share(struct copy *copy, struct span *out)
{
    bool found = false;
    if (helper_process_is_ending())
        copy->failure = EINTR;
    pthread_mutex_lock(&copy->lock);
    while (!found && !copy->failure && copy->span < copy->spans.count) {
        *out = copy->spans.items[copy->span];
        out->start += copy->done;
        out->offset += copy->done;
        out->end = out->start + smaller(out->end - out->start, SHARE_PAGES * PAGE_BYTES);
        found = out->start < out->end;
        copy->done = found ? copy->done + (out->end - out->start) : 0;
        copy->span += !found;
    }
    pthread_mutex_unlock(&copy->lock);
    return found;
}

/* process_vm_readv() is the faster, but only /proc reads a page that the process itself may not. */
static void read_block(struct copy *copy, uint64_t address, uint8_t *block, size_t size)
{
    ssize_t read =
        process_vm_readv(copy->thread, &(struct iovec){block, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    for (size_t done = read < 0 ? 0 : read / PAGE_BYTES * PAGE_BYTES; done < size; done += PAGE_BYTES) {
        ssize_t result = pread(copy->memory, block + done, PAGE_BYTES, (off_t)(address + done));
        if (result == 0)
            copy->failure = ESRCH;
        if (result != PAGE_BYTES) {
            memset(block + done, 0, PAGE_BYTES);
            copy->unreadable += PAGE_BYTES;
        }
    }
}

static bool is_blank(const uint8_t *page)
{
    return !page[0] && memcmp(page, page + 1, PAGE_BYTES - 1) == 0;
}

static void write_block(struct copy *copy, const uint8_t *block, size_t size, uint64_t offset)
{
    for (size_t start = 0, end = 0; start < size; start = end + PAGE_BYTES) {
        for (end = start; end < size && !is_blank(block + end);)
            end += PAGE_BYTES;
        while (start < end && !copy->failure) {
            ssize_t done = TEMP_FAILURE_RETRY(pwrite(copy->core, block + start, end - start, (off_t)(offset + start)));
            if (done <= 0)
                copy->failure = done ? errno : ENOSPC;
            start += done;
        }
    }
}

/* A guard page inside a mapping, such as newer glibc puts below each stack, shows as swapped out. */
static bool holds_data(uint64_t entry)
{
    enum { GUARD_BIT = 58 };
    return entry & PAGE_IS_IN_USE && !(entry >> GUARD_BIT & 1);
}

static void copy_share(struct copy *copy, const struct span *share, uint8_t *block)
{
    uint64_t entries[SHARE_PAGES];
    size_t pages = (share->end - share->start) / PAGE_BYTES;
    size_t size = pages * sizeof *entries;
    if (share->kind == SPAN_FULL ||
        pread(copy->page_map, entries, size, (off_t)(share->start / PAGE_BYTES * sizeof *entries)) != (ssize_t)size)
        for (size_t page = 0; page < pages; page++)
            entries[page] = PAGE_IS_IN_USE;
    for (size_t first = 0; first < pages && !copy->failure;) {
        size_t count = 0;
        while (count < BLOCK_PAGES && first + count < pages && holds_data(entries[first + count]))
            count++;
        if (count && copy->is_rehearsal) {
            if (pread(copy->core, block, count * PAGE_BYTES, (off_t)(share->offset + first * PAGE_BYTES)) < 0)
                copy->failure = errno;
        } else if (count) {
            read_block(copy, share->start + first * PAGE_BYTES, block, count * PAGE_BYTES);
            write_block(copy, block, count * PAGE_BYTES, share->offset + first * PAGE_BYTES);
        } else if (share->kind == SPAN_UNKNOWN) {
            copy->unknown += PAGE_BYTES;
        }
        first += larger(count, 1);
    }
}

static void *work(void *context)
{
    SCOPED(memory_release) uint8_t *block = memory_allocate(BLOCK_PAGES, PAGE_BYTES);
    for (struct span share; take_share(context, &share);)
        copy_share(context, &share, block);
    return NULL;
}

static struct error *run(const struct snapshot *snapshot, const struct pieces *pieces, int descriptor,
                         bool is_rehearsal, struct meanwhile meanwhile, struct core_gaps *gaps)
{
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(snapshot->process));
    SCOPED(descriptor_close) int memory = openat(living.directory, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return error_system(errno, "cannot open the memory of process %d", snapshot->id);
    SCOPED(descriptor_close) int page_map = openat(living.directory, "pagemap", O_RDONLY | O_CLOEXEC);
    SCOPED(arena_free) struct arena arena = {0};
    struct spans spans = readable_spans(snapshot, living.directory, pieces, &arena);
    struct copy copy = {snapshot->threads.items->id, memory, page_map, descriptor, is_rehearsal, spans,
                        PTHREAD_MUTEX_INITIALIZER};

    cpu_set_t processors;
    size_t wanted = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : MOST_THREADS;
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    while (started + !meanwhile.work < smaller(wanted, MOST_THREADS) &&
           thread_start(&threads[started], 0, work, &copy) == 0)
        started++;
    while (meanwhile.work && started) {
        meanwhile.work(meanwhile.context);
        while (started && pthread_tryjoin_np(threads[started - 1], NULL) == 0)
            started--;
    }
    work(&copy);
    while (started)
        pthread_join(threads[--started], NULL);

    *gaps = (struct core_gaps){copy.unreadable, copy.unknown};
    if (copy.failure == ESRCH)
        return error_numbered(ESRCH, error_new("process %d was killed while it was being dumped", snapshot->id));
    return copy.failure ? error_bare(copy.failure) : NULL;
}

struct error *core_copy(const struct snapshot *snapshot, const struct pieces *pieces, int descriptor,
                        struct meanwhile meanwhile, struct core_gaps *gaps)
{
    return run(snapshot, pieces, descriptor, false, meanwhile, gaps);
}

void core_copy_rehearse(const struct snapshot *snapshot, const struct pieces *pieces, int descriptor)
{
    if (snapshot->threads.count)
        error_free(run(snapshot, pieces, descriptor, true, (struct meanwhile){0}, &(struct core_gaps){0}));
}
