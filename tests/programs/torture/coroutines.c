/* Cooperative coroutines, on stacks that shrink until only a few hundred bytes are spare. No signal comes to them. */
#include "torture.h"

#include <string.h>

enum { SAVED_REGISTERS = 6, RED_ZONE = 128, COROUTINES = 3 };

__asm__(".pushsection .text\n"
        ".globl switch_context\n"
        ".type switch_context, @function\n"
        "switch_context: .cfi_startproc\n"
        "    .irp name, rbx, rbp, r12, r13, r14, r15\n"
        "    push %\\name\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .endr\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    .irp name, r15, r14, r13, r12, rbp, rbx\n"
        "    pop %\\name\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .endr\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size switch_context, . - switch_context\n"
        ".popsection\n");

/* `function` seems to have been called by mix(), so a stack walk is led on past the top of the stack. */
void *new_context(char *top, void (*function)(void))
{
    uintptr_t *words = (uintptr_t *)top - SAVED_REGISTERS - 2;
    memset(words, 0, SAVED_REGISTERS * sizeof *words);
    words[SAVED_REGISTERS] = (uintptr_t)function;
    words[SAVED_REGISTERS + 1] = (uintptr_t)mix + 1;
    return words;
}

static struct coroutine {
    char *stack;
    size_t mapped;
    void *context;
    uint64_t value;
} coroutines[COROUTINES], *running;
static void *scheduler;

static void run_coroutine(void)
{
    struct coroutine *self = running;
    for (;;) {
        self->value = compute(self->stack, self->value);
        switch_context(&self->context, scheduler);
    }
}

/* The new stack goes where the old one began, if that is still free. */
static void replace_stack(struct coroutine *coroutine, size_t size)
{
    if (coroutine->stack)
        unmap_guarded(coroutine->stack, coroutine->mapped);
    coroutine->mapped = (size + PAGE - 1) / PAGE * PAGE;
    coroutine->stack = map_guarded(coroutine->stack, coroutine->mapped);
    coroutine->context = new_context(coroutine->stack + size / 16 * 16, run_coroutine);
}

uint64_t run_coroutines(uint64_t random)
{
    const size_t sizes[] = {8 * PAGE, 2 * PAGE, PAGE, COMPUTE_STACK + RED_ZONE + draw_between(&random, 200, 500)};
    for (size_t i = 0; i < COROUTINES; i++)
        coroutines[i] = (struct coroutine){.value = draw(&random)};
    for (size_t step = 0; step < COUNT(sizes); step++) {
        for (size_t i = 0; i < COROUTINES; i++)
            replace_stack(&coroutines[i], sizes[step]);
        for (int turn = 0; turn < 20; turn++) {
            running = &coroutines[draw(&random) % COROUTINES];
            switch_context(&scheduler, running->context);
        }
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < COROUTINES; i++) {
        sum += coroutines[i].value;
        unmap_guarded(coroutines[i].stack, coroutines[i].mapped);
    }
    return sum;
}
