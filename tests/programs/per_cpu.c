/* Threads on one CPU add to a counter by a restartable sequence, and it says whether any addition was lost. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/rseq.h>

#ifndef DESCRIPTORS
#define DESCRIPTORS "__rseq_cs"
#endif

enum { THREADS = 4 };

long counter;
void add_one(struct rseq *area);

/* Its last instruction commits, and the return alone has no room for a jump. */
__asm__(".pushsection " DESCRIPTORS ", \"aw\"\n.balign 32\n.Ldescriptor: .long 0, 0\n"
        ".quad .Lstart, .Lend - .Lstart, .Labort\n.popsection\n"
        ".pushsection .text\n.globl add_one\n.type add_one, @function\nadd_one: .cfi_startproc\n"
        "lea .Ldescriptor(%rip), %rcx\nmov %rcx, 8(%rdi)\n"
        ".Lstart: mov counter(%rip), %rax\n.rept 8\npause\n.endr\nlea 1(%rax), %rax\nmov %rax, counter(%rip)\n"
        ".Lend: ret\n.byte 0x0f, 0xb9, 0x3d\n.long 0x53053053\n.Labort: jmp add_one\n"
        ".cfi_endproc\n.size add_one, . - add_one\n.popsection");

static long rounds;

static void *count(void *unused)
{
    for (long round = 0; round < rounds; round++)
        add_one((struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset));
    return unused;
}

int main(int word_count, char **words)
{
    cpu_set_t one;
    pthread_t threads[THREADS];
    rounds = strtol(words[word_count - 1], NULL, 10);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (!__rseq_size || sched_setaffinity(0, sizeof one, &one))
        abort();
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, count, NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    printf("lost %ld\n", THREADS * rounds - counter);
}
