#include "managed/native_loads.h"

#include "base/text.h"
#include "image/code/system_calls.h"

#include <sys/syscall.h>

/* glibc's loader has one function that opens files, and it takes the path first. */
void native_loads_find_sites(struct managed_sites *sites)
{
    if (!sites_symbol(sites, "_rtld_global"))
        return;
    VECTOR_EACH(call, system_call_sites_of(sites->image)) {
        const struct elf_symbol *function =
            call->number == SYS_openat && !call->is_32_bit ? sites_function_around(sites, call->address) : NULL;
        if (function)
            sites_add(sites, (struct managed_site){"loader-open", function->address, .arguments = {SITE_PARAMETER(0)}});
    }
}

/* The loader tries a dozen folders for kinds of processor below each that it is given. */
static bool is_variant(const char *path, const struct strings *looked)
{
    static const char *const folders[] = {"/glibc-hwcaps/", "/tls/",      "/haswell/",
                                          "/xeon_phi/",     "/avx512_1/", "/x86_64/"};
    for (size_t index = 0; index < COUNT_OF(folders); index++) {
        const char *folder = strstr(path, folders[index]);
        size_t length = folder ? (size_t)(folder + 1 - path) : 0;
        VECTOR_EACH(other, looked)
            if (length && !strncmp(*other, path, length) && string_equals(*other + length, basename(path)))
                return true;
    }
    return false;
}

/* The message starts with the file at fault, which may be one that the wanted library needs. */
static void complete(struct managed_event *event, const struct strings *looked, struct arena *arena)
{
    const char *colon = event->message ? strstr(event->message, ": ") : NULL;
    const char *file = basename(colon ? arena_copy(arena, event->message, colon - event->message) : event->name ?: "");
    VECTOR_EACH(path, looked)
        if ((string_equals(basename(*path), file) && !is_variant(*path, looked)) ||
            string_ends_with(*path, "/ld.so.cache"))
            VECTOR_PUSH(arena, &event->sought, *path);
}

const struct managed_events native_loads = {.complete = complete};
