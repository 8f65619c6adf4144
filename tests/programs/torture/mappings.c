/* Code and data that go away while other threads run. */
#include "torture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef WITHOUT_DLOPEN
uint64_t load_library(uint64_t random)
{
    void *library = dlopen(library_path, draw(&random) % 2 ? RTLD_NOW : RTLD_LAZY);
    REQUIRE(library);
    uint64_t (*library_work)(const char *, uint64_t) = dlsym(library, "library_work");
    REQUIRE(library_work);
    uint64_t value = work_until(draw_deadline(&random, 10 * MILLISECOND), 1);
    for (int i = 0; i < 20; i++)
        value = library_work("library", value + draw(&random));
    REQUIRE(dlclose(library) == 0);
    return value;
}
#endif

enum { REGION = 2 * PAGE };

static _Atomic(const char *) passed_text;
static atomic_bool is_passing;

static void *pass_address(void *argument)
{
    uint64_t result = compute(passed_text, (uintptr_t)argument);
    while (is_passing)
        REQUIRE(compute(passed_text, (uintptr_t)argument) == result);
    return (void *)result;
}

/* The text crosses into the second page, and either that or both are taken away. */
static void offer_and_take_away(int file, uint64_t random)
{
    enum { UNMAP, PROTECT, TRUNCATE, WAYS } way = draw(&random) % WAYS;
    size_t kept = draw(&random) % 2 * PAGE;
    REQUIRE(ftruncate(file, REGION) == 0);
    int flags = way == TRUNCATE ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    char *region = mmap(NULL, REGION, PROT_READ | PROT_WRITE, flags, way == TRUNCATE ? file : -1, 0);
    REQUIRE(region != MAP_FAILED);
    passed_text = memset(region + PAGE - 100, 'm', 200);
    nap(50);
    if (way == UNMAP)
        REQUIRE(munmap(region + kept, REGION - kept) == 0);
    else if (way == PROTECT)
        REQUIRE(mprotect(region + kept, REGION - kept, PROT_NONE) == 0);
    else
        REQUIRE(ftruncate(file, (off_t)kept) == 0);
    nap(50);
    if (way != UNMAP || kept)
        REQUIRE(munmap(region, way == UNMAP ? kept : REGION) == 0);
}

uint64_t take_memory_away(uint64_t random)
{
    int file = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    REQUIRE(file >= 0);
    is_passing = true;
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(pass_address, (void *)draw(&random));
    for (int i = 0; i < 4; i++)
        offer_and_take_away(file, draw(&random));
    is_passing = false;
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT(threads); i++)
        sum += join_thread(threads[i]);
    REQUIRE(close(file) == 0);
    return sum;
}
