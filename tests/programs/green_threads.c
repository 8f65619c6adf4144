/* green_threads HOW: a timer's signal switches between contexts that check their own sums, until the input ends.
 *
 *     swap, jump   by swapcontext() or siglongjmp() from the handler, whose frame stays on the context's stack
 *     copy         by exchanging the registers in the signal frame for ones that it keeps in the heap
 *     rarely       as swap, but only when a line of input comes */
#include "steps.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

enum { CONTEXTS = 16, STACK_SIZE = 1 << 17 };

static const char *how;
static ucontext_t contexts[CONTEXTS];
static sigjmp_buf places[CONTEXTS];
static gregset_t *registers;
static bool has_started[CONTEXTS] = {true};
static int current;

/* A jump at its entry covers several instructions, in which it spends most of its time. */
long triple(long value);
__asm__(".pushsection .text\n.globl triple\n.type triple, @function\ntriple: .cfi_startproc\n"
        "pause\npause\npause\nlea (%rdi,%rdi,2), %rax\nret\n.cfi_endproc\n.size triple, . - triple\n.popsection");

/* A new context starts with the signal blocked, since a switch sets the mask before it changes stacks. */
static void check_sums(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (long value = 0;; value++)
        if (triple(value) != 3 * value)
            abort();
}

static void preempt(int number, siginfo_t *details, void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    ssize_t length = read(STDIN_FILENO, &(char){0}, 1);
    (void)number, (void)details;
    if (length == 0) {
        step("survived");
        _exit(0);
    }
    if (is(how, "rarely") && length < 0)
        return;
    int last = current;
    current = (current + 1) % CONTEXTS;
    bool is_new = !has_started[current];
    has_started[current] = true;
    if (is(how, "copy")) {
        memcpy(registers[last], saved, sizeof *registers);
        if (!is_new)
            memcpy(saved, registers[current], sizeof *registers);
        saved[REG_RIP] = is_new ? (greg_t)check_sums : saved[REG_RIP];
        saved[REG_RSP] = is_new ? contexts[current].uc_mcontext.gregs[REG_RSP] : saved[REG_RSP];
    } else if (!is(how, "jump")) {
        swapcontext(&contexts[last], &contexts[current]);
    } else if (!sigsetjmp(places[last], 1)) {
        if (is_new)
            setcontext(&contexts[current]);
        siglongjmp(places[current], 1);
    }
}

int main(int count, char **words)
{
    how = words[count - 1];
    registers = calloc(CONTEXTS, sizeof *registers);
    for (ucontext_t *context = contexts + 1; context < contexts + CONTEXTS; context++) {
        getcontext(context);
        context->uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
        sigaddset(&context->uc_sigmask, SIGALRM);
        makecontext(context, check_sums, 0);
    }
    step("ready");
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = preempt, .sa_flags = SA_SIGINFO}, NULL);
    ualarm(2000, 2000);
    check_sums();
}
