/* Crashes in the way that its argument names. With a second argument it first waits for a line of input. */
// NOLINTBEGIN(clang-analyzer-*,bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): each of these is a bug on purpose
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline))
/* Keeps the compiler from seeing the bug, and from making the call before it a tail call. */
#define HIDE(value) __asm__ volatile("" : "+r"(value) : : "memory")

struct order {
    long id;
    long price;
};

static volatile long sink;

static inline __attribute__((always_inline)) long price_of(const struct order *order)
{
    long price = order->price;
    HIDE(price);
    return price;
}

APART long total(const struct order *order, const char *customer, int count)
{
    sink = price_of(order) * count;
    return sink + customer[0];
}

APART static void read_at(long address)
{
    HIDE(address);
    sink = total((struct order *)address, "Alonso", 3);
}

APART static void write_constant(long unused)
{
    char *text = "constant";
    HIDE(text);
    text[0] = (char)unused;
}

APART static void call_at(long address)
{
    HIDE(address);
    ((void (*)(void))address)();
    sink++;
}

APART static long parse_list(long depth);

APART static long parse_value(long depth)
{
    long result = sink < 0 ? 0 : parse_list(depth + 1);
    HIDE(result);
    return result;
}

APART static long parse_list(long depth)
{
    long result = parse_value(depth);
    HIDE(result);
    return result + 1;
}

APART static void recurse(long depth)
{
    sink = parse_value(depth);
}

APART static void huge_frame(long unused)
{
    volatile char buffer[64 << 20];
    buffer[0] = (char)unused;
    sink += buffer[0];
}

APART static void divide(long divisor)
{
    long dividend = LONG_MIN;
    HIDE(dividend);
    HIDE(divisor);
    sink = dividend / divisor;
}

APART static void check_balance(long balance)
{
    assert(balance > 0);
    sink++;
}

APART static void free_twice(long size)
{
    void *block = malloc(size);
    void *alias = block;
    HIDE(alias);
    free(block);
    free(alias);
    sink++;
}

APART static void copy_name(long pattern)
{
    long name[2];
    volatile long *next = name;
    HIDE(next);
    static int index;
    static long word;
    for (word = pattern, index = 0; index < 8; index++)
        *(volatile long *)((char *)(sink ? sink : (sink = (long)next)) + index * sizeof word) = word;
}

APART static void read_request(long pattern)
{
    volatile char room[256];
    room[0] = 0;
    copy_name(pattern);
    sink += room[0];
}

APART static void serve(long pattern)
{
    read_request(pattern);
    sink++;
}

APART static void smash(long pattern)
{
    serve(pattern);
    sink++;
}

APART static void read_past_file(long unused)
{
    sink = unused + *(volatile char *)mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

APART static void trap(long unused)
{
    sink = unused;
    __builtin_trap();
}

APART static void give_up(long unused)
{
    sink = unused;
    abort();
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void survive(long address)
{
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        read_at(address);
    puts("survived");
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
    sink++;
}

static void report_and_die(long address)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_NODEFER}, NULL);
    read_at(address);
}

static const struct fault {
    const char *name;
    void (*commit)(long argument);
    long argument;
} faults[] = {
    {"null", read_at, 0},
    {"wild", read_at, 0x123456789000},
    {"noncanonical", read_at, 0x6b6b6b6b6b6b6b6b},
    {"read-only", write_constant, 0},
    {"call-null", call_at, 0},
    {"call-data", call_at, (long)&sink},
    {"call-noncanonical", call_at, 0x6b6b6b6b6b6b6b6b},
    {"recursion", recurse, 0},
    {"huge-frame", huge_frame, 0},
    {"divide", divide, 0},
    {"divide-overflow", divide, -1},
    {"assert", check_balance, -5},
    {"double-free", free_twice, 24},
    {"smash", smash, 0x4141414141414141},
    {"smash-low", smash, 0x41414141},
    {"bus", read_past_file, 0},
    {"trap", trap, 0},
    {"abort", give_up, 0},
    {"survive", survive, 0},
    {"handler", report_and_die, 0},
};

static void *commit(void *context)
{
    const struct fault *fault = context;
    fault->commit(fault->argument);
    sink++;
    return NULL;
}

int main(int count, char **words)
{
    if (count > 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    const char *name = count > 1 ? words[1] : "";
    size_t prefix = strncmp(name, "thread-", strlen("thread-")) == 0 ? strlen("thread-") : 0;
    for (const struct fault *fault = faults; fault < faults + sizeof faults / sizeof *faults; fault++) {
        pthread_t thread;
        if (strcmp(fault->name, name + prefix) != 0)
            continue;
        if (prefix && pthread_create(&thread, NULL, commit, (void *)fault) == 0)
            return pthread_join(thread, NULL);
        return commit((void *)fault) != NULL;
    }
    return 2;
}
// NOLINTEND(clang-analyzer-*,bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp)
