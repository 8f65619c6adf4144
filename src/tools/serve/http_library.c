#include "tools/serve/http_library.h"

#include <dlfcn.h>

#define FIND(name) is_whole &= (out->name = dlsym(library, "MHD_" #name)) != NULL;

struct error *http_library_load(struct http_library *out)
{
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);
    bool is_whole = library;
    if (library) {
        HTTP_FUNCTIONS(FIND)
    }
    return is_whole ? NULL : error_new("the HTTP library is missing; install libmicrohttpd12, or use --textfile");
}
