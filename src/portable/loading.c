/* The portable program is static, and loads no library: one from the machine would bring the machine's C library into a
 * process that already has another. The linker sends dlopen() and dlsym() here, where they find libraries that are
 * built in. What must use the machine's libraries runs in a helper, which is an ordinary program. */
#include "base/text.h"
#include "portable/debuginfod.h"
#include "portable/libraries.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's --wrap chooses the names */
void *__wrap_dlopen(const char *name, int flags);
void *__wrap_dlsym(void *library, const char *name);
int __wrap_dlclose(void *library);
const char *__wrap_dlerror(void);
void *__wrap___libc_dlopen_mode(const char *name, int flags);

void *__wrap_dlopen(const char *name, int flags)
{
    (void)flags;
    for (const struct built_in_library *library = linked_libraries; name && library->name; library++)
        if (string_equals(library->name, name))
            return (void *)library->symbols;
    return name && string_equals(name, "libdebuginfod.so.1") ? (void *)debuginfod_stand_in() : NULL;
}

void *__wrap_dlsym(void *library, const char *name)
{
    for (const struct built_in_symbol *symbol = library; symbol && symbol->name; symbol++)
        if (string_equals(symbol->name, name))
            return symbol->address;
    return NULL;
}

int __wrap_dlclose(void *library)
{
    (void)library;
    return 0;
}

const char *__wrap_dlerror(void)
{
    return "the portable fathom loads no libraries; use the one from the Debian package, or from scripts/build";
}

/* glibc loads its own modules by this, for name services and character sets, and does without those that are missing.
 */
void *__wrap___libc_dlopen_mode(const char *name, int flags)
{
    (void)name;
    (void)flags;
    return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
