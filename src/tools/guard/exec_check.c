#include "tools/guard/exec_check.h"

#include "image/code/system_calls.h"
#include "image/elf/elf_symbols.h"
#include "machine/elf_abi.h"
#include "machine/ptrace.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/space.h"
#include "tools/allocator_checks.h"
#include "tools/guard/exec_stub.h"
#include "tools/guard/preload/abi.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { ENVIRONMENT_FIELD = 50 };

static void release_processes(struct processes **processes)
{
    processes_destroy(*processes);
}

static uint64_t find_environment(int directory)
{
    SCOPED(text_free) struct text stat = {0};
    error_free(procfs_read(directory, "stat", &stat));
    const char *field = strrchr(text_string(&stat), ')');
    for (int number = 2; field && number < ENVIRONMENT_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

/* Overwrites the library in LD_PRELOAD with colons: loaders skip empty names. Returns `cause`. */
static struct error *remove_from_preload(int directory, size_t offset, size_t length, struct error *cause)
{
    SCOPED(descriptor_close) int memory = openat(directory, "mem", O_WRONLY | O_CLOEXEC);
    SCOPED(text_free) struct text separators = {0};
    text_repeat(&separators, ':', length);
    uint64_t start = find_environment(directory);
    if (!start || pwrite(memory, separators.bytes, length, (off_t)(start + offset)) < 0)
        return error_advise(cause, "its loader may complain of LD_PRELOAD");
    return cause;
}

static struct error *check_loadable(struct process *process, const char *library_path)
{
    static const char *const sanitizers[] = {"__asan_init", "__tsan_init", NULL};
    uint64_t loader = procfs_auxiliary_value(process_directory(process), AT_BASE);
    const struct module *module = loader ? space_module_at(process_space(process), loader) : NULL;
    if (module && module->image && !string_equals(elf_image_soname(module->image) ?: "", GLIBC_LOADER_SONAME) &&
        !allocator_is_musl(module))
        return error_new("its C library is neither glibc nor musl");
    VECTOR_EACH(each, space_modules(process_space(process)))
        if ((*each)->is_program && (*each)->image && elf_symbols_import_any((*each)->image, sanitizers))
            return error_new("it was built with a sanitizer, which must be its allocator");
    SCOPED(arena_free) struct arena arena = {0};
    if (faccessat(process_directory(process), arena_format(&arena, "root%s", library_path), F_OK, 0) < 0)
        return error_new("it cannot see %s", library_path);
    return NULL;
}

static bool uses_ptrace(struct process *process)
{
    static const char *const names[] = {"ptrace", NULL};
    VECTOR_EACH(each, space_modules(process_space(process))) {
        struct elf_image *image = (*each)->image;
        if (!(*each)->is_program || !image)
            continue;
        VECTOR_EACH(site, system_call_sites_of(image))
            if (site->number == SYS_ptrace)
                return true;
        return elf_symbols_import_any(image, names);
    }
    return false;
}

static struct error *check_environment(const struct text *environment, bool has_library)
{
    static const char name[] = GUARD_SETTINGS_VARIABLE "=";
    if (!has_library)
        return error_new("it was started without LD_PRELOAD");
    if (!memmem(environment->bytes, environment->length, name, sizeof name - 1))
        return error_new("it was started without " GUARD_SETTINGS_VARIABLE);
    return NULL;
}

/* `*should_leave` is set only with an error. */
static struct error *check(pid_t id, const char *library_path, const struct text *environment, bool has_library,
                           bool *should_leave)
{
    struct user_regs_struct registers;
    if (thread_get_registers(id, &registers) && !thread_is_native(&registers)) {
        *should_leave = true;
        return error_new("it is a 32-bit program");
    }
    SCOPED(release_processes) struct processes *processes = processes_create();
    struct process *process = NULL;
    TRY(processes_open(processes, id, &process));
    TRY(space_refresh(process_space(process)));
    struct error *error = check_loadable(process, library_path);
    *should_leave = error;
    error = error ?: allocator_check_replaceable(process) ?: check_environment(environment, has_library);
    *should_leave |= error && uses_ptrace(process);
    return error;
}

struct error *guard_exec_check(pid_t id, const char *library_path, bool *should_leave)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(text_free) struct text environment = {0};
    error_free(procfs_read(directory, "environ", &environment));
    size_t length = strlen(library_path);
    const char *entry = memmem(text_string(&environment), environment.length, library_path, length);
    *should_leave = false;
    struct error *error = check(id, library_path, &environment, entry, should_leave);
    return *should_leave && entry ? remove_from_preload(directory, entry - environment.bytes, length, error) : error;
}

/* The second of the ids on a line of a status file. */
static unsigned long effective_id(const struct text *status, const char *label)
{
    char *rest = (char *)strstr(text_string(status), label);
    return rest && (strtoul(rest + strlen(label), &rest, 10), true) ? strtoul(rest, NULL, 10) : 0;
}

static bool has_lost_privileges(int directory, const struct stat *file, const char *path)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    struct statvfs volume;
    if (procfs_number(&status, "\nNoNewPrivs:") || statvfs(path, &volume) < 0 || volume.f_flag & ST_NOSUID)
        return false;
    return (file->st_mode & S_ISUID && file->st_uid != effective_id(&status, "\nUid:")) ||
           (file->st_mode & S_ISGID && file->st_gid != effective_id(&status, "\nGid:")) ||
           (geteuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The name that it was run by, unless that was a script's or a descriptor's. */
static uint64_t find_name(int directory, int memory, const struct stat *file)
{
    uint64_t address = procfs_auxiliary_value(directory, AT_EXECFN);
    char name[PATH_MAX] = "";
    SCOPED(arena_free) struct arena arena = {0};
    struct stat named;
    bool is_same =
        pread(memory, name, sizeof name - 1, (off_t)address) > 0 &&
        fstatat(directory, arena_format(&arena, "%s/%s", *name == '/' ? "root" : "cwd", name), &named, 0) == 0 &&
        named.st_dev == file->st_dev && named.st_ino == file->st_ino;
    return is_same ? address : 0;
}

/* The code goes over the entry point in one write, so the process is sound whenever the tracer dies. */
bool guard_exec_repeat_for_privileges(pid_t id)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(arena_free) struct arena arena = {0};
    const char *path = arena_format(&arena, "/proc/%d/exe", id);
    struct stat file;
    struct user_regs_struct registers;
    if (stat(path, &file) < 0 || !has_lost_privileges(directory, &file, path) ||
        !thread_get_registers(id, &registers) || !thread_is_native(&registers))
        return false;
    SCOPED(descriptor_close) int memory = openat(directory, "mem", O_RDWR | O_CLOEXEC);
    return exec_stub_write(memory, thread_pc(&registers), find_name(directory, memory, &file));
}
