#include "image/elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>

#define FIND(library, name) ((__typeof__(&(name)))dlsym(library, #name))

/* The client brings curl and TLS with it, so it is loaded only for those who ask for it. */
static struct error *load_client(void **out)
{
    *out = dlopen("libdebuginfod.so.1", RTLD_NOW);
    return *out ? NULL : error_new("the debuginfod client is missing");
}

struct error *debuginfod_check_client(void)
{
    return load_client(&(void *){0});
}

struct error *debuginfod_fetch(const char *build_id, int *out)
{
    *out = -1;
    const char *servers = secure_getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers)
        return NULL;
    void *library = NULL;
    TRY(error_advise(load_client(&library), "install libdebuginfod1, or unset DEBUGINFOD_URLS"));
    debuginfod_client *client = FIND(library, debuginfod_begin)();
    if (!client)
        return error_new("cannot start the debuginfod client");
    int result = FIND(library, debuginfod_find_debuginfo)(client, (const unsigned char *)build_id, 0, NULL);
    FIND(library, debuginfod_end)(client);
    if (result >= 0)
        *out = result;
    return result >= 0 || result == -ENOENT ? NULL : error_system(-result, "cannot ask debuginfod for its debug file");
}
