// Leaks known amounts through each form of new.
#include <cstdint>
#include <new>

#define LEAKER(name) extern "C" __attribute__((noinline)) void name()

struct alignas(256) Wide {
    char bytes[256];
};

static void *volatile sink;

LEAKER(leak_nothing)
{
    volatile std::size_t huge = SIZE_MAX / 4;
    sink = new (std::nothrow) char[huge];
    sink = new long;
    delete static_cast<long *>(sink);
    sink = new Wide[2];
    delete[] static_cast<Wide *>(sink);
}

LEAKER(leak_object)
{
    sink = new long;
    sink = new (sink) int;
}

LEAKER(leak_array)
{
    sink = new int[1000];
    sink = new (std::nothrow) char[33];
}

LEAKER(leak_wide)
{
    sink = new Wide;
}

int main()
{
    leak_nothing();
    leak_object();
    leak_array();
    leak_wide();
}
