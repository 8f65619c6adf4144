/* small_stack SIZE: calls work() on a stack of that many bytes, above a guard page. */
#include "steps.h"

#include <sys/mman.h>
#include <ucontext.h>

static void run(void)
{
    work_often("text");
}

int main(int count, char **words)
{
    static ucontext_t back;
    static ucontext_t context;
    char *guard = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard, 4096, PROT_NONE);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = guard + 4096, .ss_size = strtol(words[count - 1], NULL, 10)};
    context.uc_link = &back;
    makecontext(&context, run, 0);
    swapcontext(&back, &context);
    step("survived");
}
