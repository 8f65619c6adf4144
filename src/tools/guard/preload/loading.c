#include "tools/guard/preload/loading.h"

#include "tools/guard/preload/allocator.h"
#include "tools/guard/preload/library.h"
#include "tools/guard/preload/next_function.h"
#include "tools/guard/preload/sampling.h"
#include "tools/guard/preload/symbols.h"
#include "tools/guard/preload/syscall_gate.h"

#include <link.h>

static struct {
    uint64_t start, end;
} loader;
static uint64_t examined; /* how many modules had ever been loaded when the tracer last looked */

static int count_loads(struct dl_phdr_info *module, size_t size, void *out)
{
    (void)size;
    *(uint64_t *)out = module->dlpi_adds;
    return 1;
}

/* __tls_get_addr() is the loader's. */
static int find_loader(struct dl_phdr_info *module, size_t size, void *address)
{
    count_loads(module, size, &examined);
    for (const Elf64_Phdr *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        loader.start = module->dlpi_addr + segment->p_vaddr;
        loader.end = loader.start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (uint64_t)address >= loader.start && (uint64_t)address < loader.end)
            return 1;
    }
    return 0;
}

void loading_start(void)
{
    dl_iterate_phdr(find_loader, dlsym(RTLD_NEXT, "__tls_get_addr"));
}

static void have_code_examined(void)
{
    code_generation++;
    uint64_t answer = 0;
    if (!gate_ask(GUARD_HAS_LOADED, 0, &answer))
        answer = NEED_ALL & ~NEED_ALLOCATOR;
    if (answer & (ANSWER_IS_WATCHED | NEED_MAP))
        allocator_prepare_for_filter();
    gate_obey(answer);
}

bool loading_goes_on(uint64_t return_address)
{
    if (return_address < loader.start || return_address >= loader.end)
        return false;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == examined)
        return true;
    examined = loads;
    have_code_examined();
    return true;
}

DECLARE_NEXT(dlopen);
DECLARE_NEXT(dlmopen);

/* musl's loader does not call malloc(), so the tracer watches the thread while the constructors run. */
static void *open_watched(const char *path, int flags)
{
    allocator_prepare_for_filter();
    if (!gate_ask(GUARD_WILL_LOAD, 0, &(uint64_t){0}))
        gate_obey(NEED_ALL & ~NEED_ALLOCATOR);
    void *library = NEXT(dlopen)(path, flags);
    have_code_examined();
    return library;
}

void *loading_begin(bool has_namespace)
{
    static bool has_begun;
    if (is_guarding && !__atomic_exchange_n(&has_begun, true, __ATOMIC_SEQ_CST))
        symbols_redirect_libc();
    if (is_guarding && libc_is_musl())
        return open_watched;
    if (is_guarding)
        sampling_expect_loader();
    else
        code_generation++;
    return has_namespace ? (void *)NEXT(dlmopen) : (void *)NEXT(dlopen);
}
