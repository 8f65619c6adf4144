#include "tools/guard/code_scan.h"

#include "image/code/system_calls.h"
#include "image/elf/elf_symbols.h"
#include "machine/elf_abi.h"
#include "machine/system_call_abi.h"
#include "target/process/live_space.h"
#include "target/process/processes.h"
#include "target/ptrace/process_tree.h"
#include "tools/allocator_checks.h"
#include "tools/guard/preload/abi.h"

#include <sys/stat.h>
#include <sys/syscall.h>

enum { MOST_FILES = 4096 };

static bool may_install_filter(const struct call_site *site)
{
    return site->number == CALL_SITE_ANY_NUMBER || site->number == (site->is_32_bit ? SYS_PRCTL_32_BIT : SYS_prctl) ||
           site->number == (site->is_32_bit ? SYS_SECCOMP_32_BIT : SYS_seccomp);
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

static bool is_accounted_for(const struct module *module)
{
    return module->is_vdso || string_starts_with(module->name, GLIBC_LOADER_SONAME) ||
           string_equals(module->name, GUARD_LIBRARY_NAME);
}

/* musl is its own loader. Only the loader is asked whether it is musl, since that takes all of a module's symbols. */
static bool is_libc(const struct module *module, const struct module *loader)
{
    return string_starts_with(module->name, "libc.so.6") || (module == loader && allocator_is_musl(module));
}

/* A second libc, as dlmopen() loads, has a prctl() that the library does not replace. */
static struct code_scan examine_modules(struct process *process, struct bare_call_cache *cache)
{
    static const char *const locking[] = {"mlockall", NULL};
    struct code_scan scan = {0};
    size_t libc_count = 0;
    const struct module *loader = live_space_loader(process_space(process), process_directory(process));
    VECTOR_EACH(each, space_modules(process_space(process))) {
        const struct module *module = *each;
        if (is_accounted_for(module))
            continue;
        if (is_libc(module, loader)) {
            libc_count++;
            continue;
        }
        scan.has_bare_calls = scan.has_bare_calls || !module->image || has_bare_calls(module->image, cache);
        scan.locks_all |= module->image && elf_symbols_import_any(module->image, locking);
    }
    scan.has_bare_calls |= libc_count > 1;
    return scan;
}

struct code_scan code_scan_process(pid_t thread, struct bare_call_cache *cache)
{
    struct processes *processes = processes_create();
    struct process *process = NULL;
    struct error *error = processes_examine(processes, process_tree_process_of(thread), thread, &process);
    error = error ?: space_refresh(process_space(process));
    struct code_scan scan = {.is_unknown = true};
    if (!error)
        scan = examine_modules(process, cache);
    processes_destroy(processes);
    error_free(error);
    return scan;
}
