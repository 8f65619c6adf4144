#include "tools/allocator_checks.h"

#include "image/code/allocator_functions.h"
#include "target/process/live_space.h"
#include "target/process/procfs.h"
#include "target/symbols/module_debug_info.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *allocator_check_privileges(struct process *process)
{
    struct stat file;
    if (fstatat(process_directory(process), "exe", &file, 0) < 0)
        return error_system(errno, "cannot look at its program");
    if (file.st_mode & S_ISUID && file.st_uid != getuid())
        return error_new("it is set-uid; run it as its owner, user %u", file.st_uid);
    if (file.st_mode & S_ISGID && file.st_gid != getgid())
        return error_new("it is set-gid; run it in its group, %u", file.st_gid);
    return NULL;
}

static bool defines_malloc(const struct module *module)
{
    return module->image && elf_symbol_named(module->image, "malloc");
}

bool allocator_is_musl(const struct module *module)
{
    return module->image && elf_symbol_named(module->image, "__dls3");
}

static bool is_static(struct process *process)
{
    return !live_space_loader(process_space(process), process_directory(process));
}

struct error *allocator_check_replaceable(struct process *process)
{
    TRY(allocator_check_privileges(process));
    TRY(space_refresh(process_space(process)));
    if (procfs_auxiliary_value(process_directory(process), AT_SECURE))
        return error_new("it gains privileges, so the loader will not preload a library into it");
    if (is_static(process))
        return error_new("it is statically linked, so its allocator cannot be replaced; link it dynamically");
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_program && defines_malloc(*module))
            return error_new("it has a malloc() of its own, which cannot be replaced; link its allocator dynamically");
    return NULL;
}

struct error *allocator_check_named(struct process *process)
{
    TRY(space_refresh(process_space(process)));
    const char *problem = NULL;
    bool is_stripped = false;
    VECTOR_EACH(each, space_modules(process_space(process))) {
        const struct module *module = *each;
        if (module->image && module_symbols(module, NULL) && allocator_functions_of(module->image)->allocates)
            return NULL;
        problem = module->problem ? module->problem : problem;
        is_stripped |= module->is_program && module->image && elf_symbols_of(module->image)->is_stripped;
    }
    if (problem)
        return error_new("no malloc() can be found in it: %s", problem);
    if (is_static(process) && is_stripped)
        return error_new("it is statically linked and stripped, so its allocator has no names; keep its symbols");
    return error_new("it has no malloc()");
}
