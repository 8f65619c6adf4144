/* operator new and operator delete. The C++ library's own call malloc() and free(), but jemalloc's and tcmalloc's do
 * not: their blocks would escape, and their delete could be handed one of ours. So each is sent to the C++ library's,
 * which also keeps new-handlers, exceptions and a program's own replacements as the standard has them. */
#include "tools/guard/preload/library.h"
#include "tools/guard/preload/symbols.h"

#include <stdlib.h>

typedef void *any_operator(size_t first, size_t second, size_t third);

/* Where the C++ library is linked in privately there is none to be found, and this and free() stand in. */
static void *plain_new(size_t size, size_t alignment, bool may_fail)
{
    void *block = alignment ? aligned_alloc(alignment, size) : malloc(size);
    if (!block && !may_fail)
        abort();
    return block;
}

static any_operator *find_operator(const char *name)
{
    return (any_operator *)(symbols_find("libstdc++.so.6", name) ?: symbols_find("libc++abi.so.1", name));
}

/* No operator takes more than three words. */
#define OPERATOR(name, otherwise)                                                                                      \
    EXPORTED any_operator name;                                                                                        \
    void *name(size_t first, size_t second, size_t third)                                                              \
    {                                                                                                                  \
        static any_operator *_Atomic found;                                                                            \
        static _Atomic uint32_t generation;                                                                            \
        if (generation != code_generation) {                                                                           \
            found = find_operator(#name);                                                                              \
            generation = code_generation;                                                                              \
        }                                                                                                              \
        return found ? found(first, second, third) : (otherwise);                                                      \
    }

/* Each for an object and for an array. */
#define NEW(parameters, alignment, may_fail)                                                                           \
    OPERATOR(_Znwm##parameters, plain_new(first, alignment, may_fail))                                                 \
    OPERATOR(_Znam##parameters, plain_new(first, alignment, may_fail))
#define DELETE(parameters)                                                                                             \
    OPERATOR(_ZdlPv##parameters, (free((void *)first), NULL))                                                          \
    OPERATOR(_ZdaPv##parameters, (free((void *)first), NULL))

NEW(, 0, false)
NEW(RKSt9nothrow_t, 0, true)
NEW(St11align_val_t, second, false)
NEW(St11align_val_tRKSt9nothrow_t, second, true)
DELETE()
DELETE(m)
DELETE(RKSt9nothrow_t)
DELETE(St11align_val_t)
DELETE(mSt11align_val_t)
DELETE(St11align_val_tRKSt9nothrow_t)
