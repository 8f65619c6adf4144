// Uses each form of new and delete rightly; then, given an argument, reads a deleted object.
#include <cstdint>
#include <cstdio>
#include <new>

struct alignas(256) Wide {
    char bytes[256];
};

static void *volatile sink;

template <typename Type> static Type *kept(Type *pointer)
{
    sink = pointer;
    return static_cast<Type *>(sink);
}

int main(int count, char **)
{
    volatile size_t huge = SIZE_MAX / 4;
    delete[] kept(new int[5]);
    delete kept(new Wide);
    delete[] kept(new (std::nothrow) Wide[3]);
    if (kept(new (std::nothrow) char[huge]))
        return 3;
    try {
        kept(new char[huge]);
    } catch (const std::bad_alloc &) {
        std::puts("refused");
    }
    long *number = kept(new long(0));
    delete kept(number);
    return count > 1 ? static_cast<int>(*number) : 0; // NOLINT(clang-analyzer-cplusplus.NewDelete)
}
