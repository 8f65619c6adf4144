/* An addon of Node's. Its few types and functions are declared here, so that it needs no headers. */
#include <stddef.h>

int napi_create_function(void *environment, const char *name, size_t length, void *(*callback)(void *, void *),
                         void *data, void **out);
void *napi_register_module_v1(void *environment, void *exports);

static int *volatile nowhere;

static void *store_nowhere(__attribute__((unused)) void *environment, __attribute__((unused)) void *call)
{
    *nowhere = 1;
    return NULL;
}

void *napi_register_module_v1(void *environment, void *exports)
{
    napi_create_function(environment, "storeNowhere", -1, store_nowhere, NULL, &exports);
    return exports;
}
