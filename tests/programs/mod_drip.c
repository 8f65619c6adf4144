/* An Apache module that leaks 4,000 bytes a request. It declares the little that it needs of an interface that is fixed
 * for all of 2.4, so that it builds without Apache's headers. */
#include <stdlib.h>

void ap_hook_handler(int (*handler)(void *request), const char *const *before, const char *const *after, int order);

enum { DECLINED = -1, FIRST = 0, APACHE_2_4 = 0x41503234, INTERFACE_OF_2_4 = 20120211 };

static void *volatile note;

static int drip_handler(__attribute__((unused)) void *request)
{
    note = malloc(4000);
    return DECLINED;
}

static void register_hooks(__attribute__((unused)) void *pool)
{
    ap_hook_handler(drip_handler, NULL, NULL, FIRST);
}

struct {
    int version, minor_version, index;
    const char *name;
    void *handle, *next;
    unsigned long magic;
    void *rewrite_arguments, *configuration[4], *commands;
    void (*register_hooks)(void *pool);
    int flags;
} drip_module = {INTERFACE_OF_2_4, .index = -1, .name = "mod_drip.c", .magic = APACHE_2_4,
                 .register_hooks = register_hooks};
