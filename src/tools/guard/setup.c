#include "tools/guard/setup.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FILE_LIMIT = 1 << 20, STRICT_OVERCOMMIT = 2, USUAL_MAPPING_LIMIT = 65530 };

extern const struct packed_file guard_library[]; /* built from preload/ */

static struct error *make_file(const char *path, mode_t mode, const void *bytes, size_t length, int *out)
{
    *out = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (*out < 0 || fchmod(*out, mode) < 0)
        return error_system(errno, "cannot create %s", path);
    return file_write(*out, path, bytes, length);
}

/* The kernel clears the word when this thread dies. A robust mutex would do the same, but keeps pointers beside the
 * word, where the guarded processes could change them. Fathom has no such mutex, so it can spare glibc's list. */
static struct error *register_tracer(struct guard_counters *counters)
{
    static struct robust_list_head head;
    static struct robust_list entry = {&head.list};
    head = (struct robust_list_head){{&entry}, (long)&counters->tracer - (long)&entry};
    counters->tracer = gettid();
    if (syscall(SYS_set_robust_list, &head, sizeof head) < 0)
        return error_system(errno, "cannot register a robust futex");
    return NULL;
}

/* `otherwise` if the file has no number after the label. */
static uint64_t read_number(const char *path, const char *label, uint64_t otherwise)
{
    SCOPED(text_free) struct text text = {0};
    error_free(file_read(path, FILE_LIMIT, &text));
    const char *start = strstr(text_string(&text), label);
    char *end = NULL;
    uint64_t number = start ? strtoull(start + strlen(label), &end, 10) : 0;
    return start && end > start + strlen(label) ? number : otherwise;
}

static uint64_t find_memory(void)
{
    uint64_t least = read_number("/proc/meminfo", "MemTotal:", 0) << 10;
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(text_free) struct text groups = {0};
    error_free(file_read("/proc/self/cgroup", FILE_LIMIT, &groups));
    const char *group = strstr(text_string(&groups), "0::/");
    for (int length = group ? (int)strcspn(group += 3, "\n") : -1; length >= 0; length--)
        if (strchr("/\n", group[length]))
            least = smaller(least, read_number(arena_format(&arena, "/sys/fs/cgroup%.*s/memory.max", length, group), "",
                                               UINT64_MAX));
    return least;
}

static uint64_t find_commitment(void)
{
    if (read_number("/proc/sys/vm/overcommit_memory", "", 0) != STRICT_OVERCOMMIT)
        return UINT64_MAX;
    uint64_t limit = read_number("/proc/meminfo", "CommitLimit:", 0);
    return (limit - smaller(limit, read_number("/proc/meminfo", "Committed_AS:", 0))) << 10;
}

/* The library does not read these from /proc itself, since that would take one of the program's descriptors. */
static void write_settings(uint64_t sample, bool guards_underruns, struct text *out)
{
    uint64_t settings[GUARD_SETTINGS] = {
        [GUARD_SAMPLE] = sample,
        [GUARD_UNDERRUN] = guards_underruns,
        [GUARD_MEMORY] = find_memory(),
        [GUARD_COMMITMENT] = find_commitment(),
        [GUARD_MAPPINGS] = read_number("/proc/sys/vm/max_map_count", "", USUAL_MAPPING_LIMIT),
    };
    arc4random_buf(&settings[GUARD_SEED], sizeof *settings);
    for (size_t index = 0; index < GUARD_SETTINGS; index++)
        text_format(out, "%" PRIu64 ",", settings[index]);
}

struct error *guard_setup_create(uint64_t sample, bool guards_underruns, struct guard_setup *out)
{
    struct arena *arena = &out->arena;
    TRY(path_make_temporary_folder("fathom-guard", arena, &out->folder));
    if (chmod(out->folder, 0755) < 0)
        return error_system(errno, "cannot share %s", out->folder);
    out->library_path = arena_format(arena, "%s/" GUARD_LIBRARY_NAME, out->folder);
    out->counters_path = arena_format(arena, "%s/counters", out->folder);
    SCOPED(descriptor_close) int library = -1;
    SCOPED(descriptor_close) int counters = -1;
    SCOPED(text_free) struct text contents = {0};
    embedded_unpack(guard_library, guard_library->name, &contents);
    TRY(make_file(out->library_path, 0444, contents.bytes, contents.length, &library));
    TRY(make_file(out->counters_path, 0600, &(struct guard_counters){0}, sizeof *out->counters, &counters));
    void *shared = mmap(NULL, sizeof *out->counters, PROT_READ | PROT_WRITE, MAP_SHARED, counters, 0);
    if (shared == MAP_FAILED)
        return error_system(errno, "cannot map %s", out->counters_path);
    out->counters = shared;
    TRY(register_tracer(out->counters));

    const char *others = getenv("LD_PRELOAD");
    const char *preload = others ? arena_format(arena, "%s:%s", out->library_path, others) : out->library_path;
    SCOPED(text_free) struct text settings = {0};
    write_settings(sample, guards_underruns, &settings);
    text_add(&settings, out->counters_path);
    if (setenv("LD_PRELOAD", preload, true) < 0 || setenv(GUARD_SETTINGS_VARIABLE, settings.bytes, true) < 0)
        return error_system(errno, "cannot set the environment");
    return NULL;
}

void guard_setup_stop_watching(struct guard_setup *setup)
{
    __atomic_store_n(&setup->counters->tracer, 0, __ATOMIC_SEQ_CST);
}

/* The kernel grants this lease only on a file that nobody else has open or mapped. A break of it sends a signal. */
static bool is_in_use(const char *path)
{
    SCOPED(descriptor_close) int file = open(path, O_RDONLY | O_CLOEXEC);
    return fcntl(file, F_SETSIG, SIGURG) < 0 || fcntl(file, F_SETLEASE, F_WRLCK) < 0;
}

void guard_setup_remove(struct guard_setup *setup, bool has_released)
{
    if (setup->counters) {
        guard_setup_stop_watching(setup);
        munmap(setup->counters, sizeof *setup->counters);
    }
    if (setup->library_path && !(has_released && is_in_use(setup->library_path)))
        unlink(setup->library_path);
    if (setup->counters_path)
        unlink(setup->counters_path);
    if (setup->folder)
        rmdir(setup->folder);
    arena_free(&setup->arena);
}
