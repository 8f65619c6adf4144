// Leaves several frames at once: by longjmp, or with "throw" by an exception.
#include <csetjmp>
#include <cstdio>
#include <cstring>

#define TRACED extern "C" __attribute__((noinline))

static std::jmp_buf place;
static volatile int work;

TRACED void step_inner(bool throws)
{
    if (work < 0)
        return;
    if (throws)
        throw 1;
    std::longjmp(place, 1);
}

TRACED void step_middle(bool throws)
{
    step_inner(throws);
    work = 1;
}

TRACED void step_after()
{
    work = 2;
}

TRACED void step_outer(bool throws)
{
    try {
        if (!setjmp(place))
            step_middle(throws);
    } catch (int) {
        step_after();
        work = 3;
        return;
    }
    step_after();
    work = 3;
}

int main(int count, char **arguments)
{
    step_outer(count > 1 && std::strcmp(arguments[1], "throw") == 0);
    std::printf("result %d\n", work);
}
