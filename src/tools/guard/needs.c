#include "tools/guard/needs.h"

#include "image/code/system_calls.h"
#include "image/elf/elf_symbols.h"
#include "target/process/processes.h"
#include "target/ptrace/process_tree.h"
#include "tools/allocator_checks.h"
#include "tools/guard/preload/abi.h"
#include "tools/guard/preload/questions.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANY = -999, READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
enum { UNRESERVED = ANONYMOUS | MAP_NORESERVE, MOST_FILES = 4096 };
enum { PRCTL_32_BIT = 172, SECCOMP_32_BIT = 354 };

/* Arguments that are left out are 0. */
static const struct needed_call {
    unsigned needs;
    uint32_t number;
    int64_t arguments[6];
} calls[] = {
    {NEED_MAP, SYS_mmap, {ANY, ANY, READ_WRITE, UNRESERVED, -1}},
    {NEED_MAP | NEED_ALLOCATOR, SYS_mmap, {ANY, ANY, PROT_NONE, UNRESERVED, -1}},
    {NEED_UNMAP | NEED_ALLOCATOR, SYS_munmap, {ANY, ANY}},
    {NEED_PROTECT | NEED_REDIRECT | NEED_ALLOCATOR, SYS_mprotect, {ANY, ANY, READ_WRITE}},
    {NEED_PROTECT, SYS_mprotect, {ANY, ANY, PROT_NONE}},
    {NEED_PROTECT, SYS_mmap, {ANY, ANY, PROT_NONE, UNRESERVED | MAP_FIXED, -1}},
    {NEED_REDIRECT, SYS_mprotect, {ANY, ANY, PROT_READ}},
    {NEED_MARK, SYS_madvise, {ANY, ANY, ADVICE_GUARD_INSTALL}},
    {NEED_MARK, SYS_madvise, {ANY, ANY, ADVICE_GUARD_REMOVE}},
    {NEED_UNLOCK, SYS_munlock, {ANY, ANY}},
    {NEED_LIMITS, SYS_prlimit64, {0, RLIMIT_AS, 0, ANY}},
    {NEED_LIMITS, SYS_prlimit64, {0, RLIMIT_DATA, 0, ANY}},
    {NEED_LIMITS, SYS_prlimit64, {0, RLIMIT_MEMLOCK, 0, ANY}},
    {NEED_LIMITS, SYS_geteuid},
    {NEED_SET_LIMITS, SYS_prlimit64, {0, RLIMIT_AS, ANY}},
    {NEED_SET_LIMITS, SYS_prlimit64, {0, RLIMIT_DATA, ANY}},
    {NEED_WAIT, SYS_futex, {ANY, FUTEX_WAIT_PRIVATE, ANY, ANY}},
    {NEED_WAIT, SYS_futex, {ANY, FUTEX_WAKE_PRIVATE, 1}},
    {NEED_THREAD_ID | NEED_SIGNAL, SYS_gettid},
    {NEED_PROBE, SYS_rt_sigprocmask, {-1, ANY, 0, 8}},
    {NEED_SIGNAL, SYS_rt_sigaction, {ANY, 0, ANY, 8}},
    {NEED_SIGNAL, SYS_rt_sigprocmask, {SIG_SETMASK, ANY, ANY, 8}},
    {NEED_SIGNAL, SYS_rt_sigpending, {ANY, 8}},
    {NEED_SIGNAL, SYS_getpid},
    {NEED_SIGNAL, SYS_tgkill, {ANY, ANY, ANY, ANY, ANY, ANY}},
    {NEED_CLOSE | NEED_LEDGER, SYS_close, {ANY, 0, 0, ANY, ANY, ANY}},
    {NEED_LEDGER, SYS_openat, {(uint32_t)AT_FDCWD, ANY, O_RDWR | O_CLOEXEC}},
    {NEED_LEDGER, SYS_mmap, {0, sizeof(struct guard_ledger), READ_WRITE, MAP_SHARED, ANY}},
    {NEED_ALLOCATOR | NEED_FIRST_USE, SYS_brk, {ANY}},
    {NEED_ALLOCATOR, SYS_mmap, {0, ANY, READ_WRITE, ANONYMOUS, (uint32_t)-1}},
    {NEED_FIRST_USE, SYS_getrandom, {ANY, ANY, GRND_NONBLOCK}},
};

static struct system_call call_of(const struct needed_call *needed)
{
    struct system_call call = {needed->number, .unknown = SYSTEM_CALL_ANY_PLACE};
    for (size_t index = 0; index < COUNT_OF(call.arguments); index++) {
        call.unknown |= (unsigned)(needed->arguments[index] == ANY) << index;
        call.arguments[index] = needed->arguments[index] == ANY ? 0 : needed->arguments[index];
    }
    return call;
}

unsigned guard_needs_forbidden_by(const struct seccomp_filters *filters)
{
    unsigned forbidden = 0;
    for (size_t index = 0; index < COUNT_OF(calls); index++) {
        struct system_call call = call_of(&calls[index]);
        if (seccomp_run_all(filters, &call) != SECCOMP_ALLOWS)
            forbidden |= calls[index].needs;
    }
    return forbidden;
}

static bool read_memory(pid_t thread, uint64_t address, void *bytes, size_t length)
{
    return process_vm_readv(thread, &(struct iovec){bytes, length}, 1, &(struct iovec){(void *)address, length}, 1,
                            0) == (ssize_t)length;
}

unsigned guard_needs_forbidden_by_next(pid_t thread, uint64_t filter)
{
    struct sock_fprog header;
    if (filter == GUARD_STRICT_MODE || !read_memory(thread, filter, &header, sizeof header) ||
        header.len > BPF_MAXINSNS)
        return NEED_ALL;
    SCOPED(memory_release) struct sock_filter *instructions = memory_allocate(header.len + 1, sizeof *instructions);
    if (!read_memory(thread, (uint64_t)header.filter, instructions, header.len * sizeof *instructions))
        return NEED_ALL;
    struct seccomp_program program = {instructions, header.len};
    return guard_needs_forbidden_by(&(struct seccomp_filters){.items = &program, .count = 1});
}

/* With 0 for each unknown argument, none of the calls does anything. The library can bear a call that only fails. */
static bool survives(const struct needed_call *first, size_t count)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        for (size_t index = 0; index < count; index++) {
            struct system_call call = call_of(&first[index]);
            const uint64_t *with = call.arguments;
            syscall(call.number, with[0], with[1], with[2], with[3], with[4], with[5]);
        }
        _exit(0);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

unsigned guard_needs_forbidden_here(void)
{
    if (survives(calls, COUNT_OF(calls)))
        return 0;
    unsigned forbidden = 0;
    for (size_t index = 0; index < COUNT_OF(calls); index++)
        forbidden |= survives(&calls[index], 1) ? 0 : calls[index].needs;
    return forbidden;
}

static bool may_install_filter(const struct call_site *site)
{
    return site->number == CALL_SITE_ANY_NUMBER || site->number == (site->is_32_bit ? PRCTL_32_BIT : SYS_prctl) ||
           site->number == (site->is_32_bit ? SECCOMP_32_BIT : SYS_seccomp);
}

static bool has_bare_calls(struct elf_image *image, struct bare_call_cache *cache)
{
    static char answers[2];
    struct stat file = {0};
    fstat(elf_image_descriptor(image), &file);
    const uint64_t key[] = {file.st_dev, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    if (cache->files.count >= MOST_FILES) {
        arena_free(&cache->arena);
        *cache = (struct bare_call_cache){0};
    }
    void **slot = table_slot(&cache->files, &cache->arena, key, sizeof key);
    if (!*slot) {
        bool has_some = false;
        VECTOR_EACH(site, system_call_sites_of(image))
            has_some |= may_install_filter(site);
        *slot = &answers[has_some];
    }
    return *slot == &answers[true];
}

static bool is_libc(const struct module *module)
{
    return string_starts_with(module->name, "libc.so.6") || allocator_is_musl(module);
}

static bool is_accounted_for(const struct module *module)
{
    return module->is_vdso || is_libc(module) || string_starts_with(module->name, "ld-linux-x86-64.so") ||
           string_equals(module->name, GUARD_LIBRARY_NAME);
}

/* A second libc, as dlmopen() loads, has a prctl() that the library does not replace. */
static struct code_scan examine_modules(const struct modules *modules, struct bare_call_cache *cache)
{
    static const char *const locking[] = {"mlockall", NULL};
    struct code_scan script_run = {0};
    size_t libc_count = 0;
    VECTOR_EACH(each, modules) {
        const struct module *module = *each;
        libc_count += is_libc(module);
        if (is_accounted_for(module))
            continue;
        script_run.has_bare_calls = script_run.has_bare_calls || !module->image || has_bare_calls(module->image, cache);
        script_run.locks_all |= module->image && elf_symbols_import_any(module->image, locking);
    }
    script_run.has_bare_calls |= libc_count > 1;
    return script_run;
}

struct code_scan guard_needs_examine(pid_t thread, struct bare_call_cache *cache)
{
    struct processes *processes = processes_create();
    struct process *process = NULL;
    struct error *error = processes_examine(processes, process_tree_process_of(thread), thread, &process);
    error = error ?: space_refresh(process_space(process));
    struct code_scan script_run = {.is_unknown = true};
    if (!error)
        script_run = examine_modules(space_modules(process_space(process)), cache);
    processes_destroy(processes);
    error_free(error);
    return script_run;
}
