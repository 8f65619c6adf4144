#include "image/elf/demangle.h"

#include "base/text.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares its own */
#include <libiberty/demangle.h>

static const char *keep(struct arena *arena, char *demangled, const char *name)
{
    SCOPED(memory_release) char *owned = demangled;
    return owned ? arena_string(arena, owned) : name;
}

const char *demangle_name(struct arena *arena, const char *name)
{
    if (!string_starts_with(name, "_Z") && !string_starts_with(name, "_R"))
        return name;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    char *demangled = rust_demangle(name, DMGL_NO_OPTS);
    return keep(arena, demangled ? demangled : cplus_demangle_v3(name, DMGL_NO_OPTS), name);
}

const char *demangle_type(struct arena *arena, const char *name)
{
    /* GCC puts a star before the name of a type that is local to its file. */
    return keep(arena, cplus_demangle_v3(name + (*name == '*'), DMGL_TYPES), name);
}
