// Replaces operator new. With POOL, blocks are cut from one that malloc() gave earlier, starting POOL bytes into it.
// With HEADER they come from malloc() behind a header, and operator delete is inlined.
#include "opaque.h"

#include <cstdint>
#include <cstdlib>
#include <new>

#ifdef POOL
static char *next = static_cast<char *>(std::malloc(1 << 24)) + POOL;

OPAQUE void *operator new(std::size_t size)
{
    if (size > 1 << 20)
        throw std::bad_alloc();
    next += size;
    return next - size;
}

OPAQUE void operator delete(void *) noexcept
{
}
#elif defined HEADER
OPAQUE void *operator new(std::size_t size)
{
    auto *start = static_cast<char *>(std::malloc(size + 16));
    if (!start)
        throw std::bad_alloc();
    return start + 16;
}

__attribute__((always_inline)) inline void operator delete(void *block) noexcept
{
    std::free(static_cast<char *>(block) - 16);
}
#endif

static void *volatile sink;
static volatile std::size_t huge = SIZE_MAX / 4;

// Its frame covers that of the call which threw, and leaves the return address there as it was.
extern "C" OPAQUE void leak_after_throw()
{
    volatile char unused[2000];
    unused[0] = 0;
    sink = operator new(1000);
    sink = operator new(48);
    operator delete(sink);
}

OPAQUE static void fail()
{
    sink = operator new(huge);
}

int main()
{
    for (int index = 0; index < 10; index++) {
        try {
            fail();
        } catch (const std::bad_alloc &) {
        }
        leak_after_throw();
    }
}
