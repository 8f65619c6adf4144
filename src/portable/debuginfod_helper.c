/* A program of its own, which the portable one carries and runs. It uses the machine's libdebuginfod.
 *
 *     debuginfod_helper [BUILD-ID]
 *
 * It prints an errno value, or 0 and then the path of the debug file. Without the library it prints nothing. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define FIND(library, name) ((__typeof__(&(name)))dlsym(library, #name))

int main(int count, char **words)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library)
        return EXIT_FAILURE;
    char *path = NULL;
    int result = 0;
    if (count > 1) {
        debuginfod_client *client = FIND(library, debuginfod_begin)();
        const unsigned char *build_id = (const unsigned char *)words[1];
        result = client ? FIND(library, debuginfod_find_debuginfo)(client, build_id, 0, &path) : -ENOMEM;
    }
    printf("%d%s", result < 0 ? -result : 0, path ?: "");
    return EXIT_SUCCESS;
}
