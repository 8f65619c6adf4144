/* The library's constructor and destructor. */
#include "tools/guard/preload/allocator.h"
#include "tools/guard/preload/limits.h"
#include "tools/guard/preload/loading.h"
#include "tools/guard/preload/next_function.h"
#include "tools/guard/preload/pool.h"
#include "tools/guard/preload/syscall_gate.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Returns the path of the file of counters, or NULL if there are no settings. */
static const char *read_settings(char **environment)
{
    static const char name[] = GUARD_SETTINGS_VARIABLE "=";
    while (*environment && strncmp(*environment, name, sizeof name - 1) != 0)
        environment++;
    const char *text = *environment ? *environment + sizeof name - 1 : NULL;
    for (size_t index = 0; text && index < GUARD_SETTINGS; index++) {
        for (; *text >= '0' && *text <= '9'; text++)
            settings[index] = settings[index] * 10 + (*text - '0');
        text = *text == ',' ? text + 1 : NULL;
    }
    return text;
}

/* No code of the program has run yet, so the descriptor is in nobody's way. */
static void map_counters(const char *path)
{
    private_counters.tracer = 1; /* it has only just answered */
    long file = gate_call(NEED_COUNTERS, SYS_openat, (uint32_t)AT_FDCWD, (uint64_t)path, O_RDWR | O_CLOEXEC, 0);
    long shared =
        file < 0 ? file : gate_map(NEED_COUNTERS, 0, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    if (file >= 0)
        gate_call(NEED_CLOSE, SYS_close, file, 0, 0, 0);
    if (shared < 0)
        gate_ask(GUARD_HAS_NO_COUNTERS, 0, &(uint64_t){0});
    else
        counters = (struct guard_counters *)shared;
    private_counters.tracer = 0;
}

/* The library is linked to be initialised first, even before glibc has set `environ`. musl passes no arguments. */
__attribute__((constructor)) static void start(int count, char **words, char **environment)
{
    (void)count;
    (void)words;
    int saved = errno;
    for (struct next_function *next = __start_next_functions; next < __stop_next_functions; next++)
        next->address = dlsym(RTLD_NEXT, next->name);
    if (libc_is_musl())
        dlerror(); /* it lacks some of those */
    const char *path = read_settings(libc_is_musl() ? environ : environment);
    uint64_t limit = 0;
    is_guarding = gate_start(&limit) && path;
    if (is_guarding) {
        pool_start(); /* what musl allocates for it is not the program's to be counted */
        map_counters(path);
        loading_start();
        limits_start(limit);
    }
    allocator_start();
    if (!is_guarding)
        settings[GUARD_SAMPLE] = UINT64_C(1) << 62;
    errno = saved;
}

__attribute__((destructor)) static void finish(void)
{
    pool_check(true);
}
