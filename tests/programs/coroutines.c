/* Usage: coroutines SHAPE SWITCH STACKS
 * Two coroutines take turns with a scheduler. The functions that tests look at begin with f_. */
#undef _FORTIFY_SOURCE /* which refuses a longjmp() to another stack */
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

/* Weak, so that the compiler can assume nothing of them and keeps every call. */
#define TRACED __attribute__((weak)) void
#define INLINE static inline __attribute__((always_inline)) void

enum { STACK_SIZE = 64 << 10, SMALL_STACK_SIZE = 6 << 10, SPIN_MILLISECONDS = 30 };

struct context {
    void *stack_pointer;
    ucontext_t saved;
    jmp_buf buffer;
    bool has_buffer;
};

static struct context scheduler, first, second;
static const char *shape;
static char kind; /* of switch */
static volatile int turns;

/* Each keeps the registers on the stack that it leaves. They differ in how they get back to the caller. */
void switch_by_return(void **from, void *to);
void switch_by_jump(void **from, void *to);
#define SWITCH(name, leave)                                                                                            \
    __asm__(".text\n.globl " name "\n.type " name ", @function\n" name ":\n"                                           \
            "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"                                       \
            "mov %rsp, (%rdi); mov %rsi, %rsp\n"                                                                       \
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n" leave "\n.size " name ", . - " name)
SWITCH("switch_by_return", "ret");
SWITCH("switch_by_jump", "pop %r8; jmp *%r8");

__attribute__((noinline)) static void switch_by_longjmp(struct context *from, struct context *to)
{
    from->has_buffer = true;
    if (_setjmp(from->buffer))
        return;
    if (to->has_buffer)
        _longjmp(to->buffer, 1);
    setcontext(&to->saved);
}

INLINE transfer(struct context *from, struct context *to)
{
    if (kind == 'u')
        swapcontext(&from->saved, &to->saved);
    else if (kind == 'l')
        switch_by_longjmp(from, to);
    else
        (kind == 'r' ? switch_by_return : switch_by_jump)(&from->stack_pointer, to->stack_pointer);
    turns++;
}

static void prepare(struct context *context, void (*start)(void), char *stack, size_t size)
{
    getcontext(&context->saved);
    context->saved.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    context->saved.uc_link = &scheduler.saved;
    void **top = (void **)(stack + size) - 2;
    *top = (void *)start;
    context->stack_pointer = top - 6;
    if (kind == 'u' || kind == 'l')
        makecontext(&context->saved, start, 0);
}

/* With no call, so that its time is its caller's. */
INLINE spin(void)
{
    for (volatile long count = 0; count < SPIN_MILLISECONDS * 1000000L; count++)
        continue;
}

TRACED f_first_leaf(void)
{
    turns++;
}

TRACED f_second_leaf(void)
{
    turns++;
}

TRACED f_scheduler_leaf(void)
{
    turns++;
}

TRACED f_sleep(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    turns++;
}

TRACED f_yield(struct context *from, struct context *to)
{
    transfer(from, to);
}

TRACED f_resume(struct context *to)
{
    transfer(&scheduler, to);
}

TRACED f_first(void)
{
    f_first_leaf();
    f_yield(&first, strcmp(shape, "direct") == 0 ? &second : &scheduler);
    if (strcmp(shape, "spin") == 0)
        spin();
    f_first_leaf();
    turns++;
}

TRACED f_second(void)
{
    f_second_leaf();
    f_yield(&second, &scheduler);
    f_second_leaf();
    turns++;
}

/* These two switch with no call that begins with f_ in between. */
TRACED f_first_bare(void)
{
    f_first_leaf();
    transfer(&first, &scheduler);
    f_first_leaf();
    turns++;
}

TRACED f_second_bare(void)
{
    f_second_leaf();
    transfer(&second, &scheduler);
    f_second_leaf();
    turns++;
}

static void start_first(void)
{
    (strcmp(shape, "bare") == 0 ? f_first_bare : f_first)();
    if (kind != 'u')
        transfer(&first, &scheduler);
    turns++;
}

static void start_second(void)
{
    (strcmp(shape, "bare") == 0 ? f_second_bare : f_second)();
    if (kind != 'u')
        transfer(&second, &scheduler);
    turns++;
}

static void *resume_first(void *unused)
{
    f_resume(&first);
    return unused;
}

TRACED f_schedule_bare(void)
{
    for (int round = 0; round < 2; round++) {
        f_scheduler_leaf();
        transfer(&scheduler, &first);
        transfer(&scheduler, &second);
    }
    f_sleep();
    turns++;
}

TRACED f_schedule(void)
{
    f_resume(&first);
    f_scheduler_leaf();
    if (strcmp(shape, "direct") != 0)
        f_resume(&second);
    f_sleep();
    pthread_t other;
    if (strcmp(shape, "moving") != 0)
        f_resume(&first);
    else if (pthread_create(&other, NULL, resume_first, NULL) == 0)
        pthread_join(other, NULL);
    f_scheduler_leaf();
    if (strcmp(shape, "abandoned") != 0)
        f_resume(&second);
    turns++;
}

TRACED f_main(const char *place)
{
    static char small[2][SMALL_STACK_SIZE] __attribute__((aligned(16)));
    char carved[2][STACK_SIZE] __attribute__((aligned(16)));
    size_t size = strcmp(place, "small") == 0 ? SMALL_STACK_SIZE : STACK_SIZE;
    char *stacks = size == SMALL_STACK_SIZE ? small[0] : strcmp(place, "carved") == 0 ? carved[0] : malloc(2 * size);
    prepare(&first, start_first, stacks + size, size);
    prepare(&second, start_second, stacks, size);
    (strcmp(shape, "bare") == 0 ? f_schedule_bare : f_schedule)();
    turns++;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    shape = words[1];
    kind = words[2][0];
    f_main(words[3]);
    return 0;
}
