#include "diagnose/preload/pages.h"

#include "base/memory.h"
#include "diagnose/preload/abi.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { ADVICE_GUARD_INSTALL = 102, ADVICE_GUARD_REMOVE = 103 }; /* newer than the headers */
enum { LARGEST_MARKED_SHIFT = 17, USUAL_MAPPING_LIMIT = 65530, BLOCKS_BETWEEN_COUNTS = 2048 };

static bool has_marks;
static int64_t mapping_limit = USUAL_MAPPING_LIMIT;
static _Atomic int64_t open_blocks, most_open_blocks;
static _Atomic int64_t mapped_blocks, most_mapped_blocks = INT64_MAX, next_count;

/* Files are read by bare system calls, since libc's are points at which a thread can be cancelled. */
static long open_file(const char *path)
{
    return syscall(SYS_open, path, O_RDONLY | O_CLOEXEC);
}

static void read_mapping_limit(void)
{
    char text[24] = "";
    long file = open_file("/proc/sys/vm/max_map_count");
    if (file < 0)
        return;
    if (syscall(SYS_read, file, text, sizeof text - 1) > 0)
        mapping_limit = strtol(text, NULL, 10);
    syscall(SYS_close, file);
}

/* An eighth of the limit is left for what the program maps later. */
static void count_mappings(void)
{
    next_count = mapped_blocks + BLOCKS_BETWEEN_COUNTS;
    int64_t count = 2 * mapped_blocks;
    long file = open_file("/proc/self/maps");
    if (file >= 0) {
        char text[1024];
        count = 0;
        for (long length; (length = syscall(SYS_read, file, text, sizeof text)) > 0;)
            while (length--)
                count += text[length] == '\n';
        syscall(SYS_close, file);
    }
    most_mapped_blocks = mapped_blocks + (mapping_limit - mapping_limit / 8 - count) / 2;
}

void pages_start(void)
{
    void *trial = mmap(NULL, GUARD_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial != MAP_FAILED) {
        has_marks = madvise(trial, GUARD_PAGE, ADVICE_GUARD_INSTALL) == 0;
        munmap(trial, GUARD_PAGE);
    }
    read_mapping_limit();
    /* Each block wastes up to a page. Together they may waste a quarter of the machine's memory. */
    struct sysinfo machine;
    most_open_blocks = sysinfo(&machine) == 0 ? (int64_t)(machine.totalram * machine.mem_unit / 4 / GUARD_PAGE) : 0;
}

uint64_t pages_reserve(uint64_t size, uint64_t alignment)
{
    void *space = mmap(NULL, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return space == MAP_FAILED ? 0 : align_up((uint64_t)space, alignment);
}

bool pages_commit(struct pages pages)
{
    uint64_t start = pages.start / GUARD_PAGE * GUARD_PAGE;
    return mprotect((void *)start, pages.start + pages.size - start, PROT_READ | PROT_WRITE) == 0;
}

static bool is_marked(unsigned shift)
{
    return has_marks && shift <= LARGEST_MARKED_SHIFT;
}

bool pages_prepare(struct pages pages, unsigned shift)
{
    return !is_marked(shift) ||
           (madvise((void *)pages.start, pages.size, ADVICE_GUARD_INSTALL) == 0 && pages_commit(pages));
}

enum opening pages_outlook(unsigned shift)
{
    if (open_blocks >= most_open_blocks)
        return SHORT_OF_MEMORY;
    return !is_marked(shift) && mapped_blocks >= most_mapped_blocks ? SHORT_OF_MAPPINGS : OPENED;
}

enum opening pages_open(struct pages pages, unsigned shift)
{
    if (is_marked(shift)) {
        if (madvise((void *)pages.start, pages.size, ADVICE_GUARD_REMOVE) != 0)
            return SHORT_OF_MEMORY;
    } else {
        if (mapped_blocks >= next_count)
            count_mappings();
        if (!pages_commit(pages)) {
            count_mappings();
            return mapped_blocks >= most_mapped_blocks ? SHORT_OF_MAPPINGS : SHORT_OF_MEMORY;
        }
        mapped_blocks++;
    }
    open_blocks++;
    return OPENED;
}

bool pages_close(struct pages pages, unsigned shift)
{
    void *start = (void *)pages.start;
    open_blocks--;
    if (is_marked(shift)) {
        if (madvise(start, pages.size, ADVICE_GUARD_INSTALL) == 0)
            return true;
        /* The program has locked the block in memory, as is done with keys. */
        return munlock(start, pages.size) == 0 && madvise(start, pages.size, ADVICE_GUARD_INSTALL) == 0;
    }
    /* Unlike mprotect(), this also gives the memory back, and merges with the mappings on both sides. */
    mapped_blocks--;
    return mmap(start, pages.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}
