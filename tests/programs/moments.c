/* Different code at the same addresses, one after the other. Each piece calls moment_leaf() with its own TAG, and has
 * the function moment_TAG with a frame of its own size. The arguments are commands, which are carried out in turn:
 *
 *     call              calls this program's own function
 *     load PATH         loads a library, which is this file with -DLIBRARY, calls its function and unloads it
 *     keep PATH         the same, but it stays until the next is loaded
 *     copy FROM TO      writes over a file in place
 *     exec PATH         runs a program with the commands that remain
 *     twins PATH PATH   runs each with "call", under the same process id
 *     map MODE TEXT     opens the perf map as fopen() would, and writes TEXT with the generated code's address for each
 * @ generated TAG     calls the generated code crowd             makes some thousands of mappings move puts its own
 * code in anonymous pages variables         gives moment_leaf() the addresses of two variables wait              prints
 * "waiting", and reads a line */
#include <dlfcn.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef TAG
#define TAG 1
#endif
#define JOIN(first, second) first##second
#define NAME_FOR(tag) JOIN(moment_, tag)
#define APART __attribute__((noinline, visibility("default")))

typedef void leaf_function(long tag);
APART void NAME_FOR(TAG)(leaf_function *leaf);

void NAME_FOR(TAG)(leaf_function *leaf)
{
    volatile char room[256 + 64 * TAG];
    room[0] = 0;
    leaf(TAG);
    room[1] = room[0];
}

#ifdef LIBRARY
extern void (*const entry)(leaf_function *);
void (*const entry)(leaf_function *) = NAME_FOR(TAG);
#else
enum { PAGE = 4096, CROWD = 2000 };

extern char etext[], _init[];
long moment_set = 1, moment_zeroed[4 * PAGE];
static void *volatile kept;
static uint8_t *generated;

APART leaf_function moment_leaf;

void moment_leaf(long tag)
{
    syscall(SYS_getppid, tag);
    kept = malloc(1000 + tag % 1000);
}

static void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static void load(const char *path, int stays)
{
    static void *staying;
    if (staying)
        dlclose(staying);
    void *library = dlopen(path, RTLD_NOW);
    require(library != NULL, path);
    void (*const *function)(leaf_function *) = dlsym(library, "entry");
    (void)fprintf(stderr, "loaded at %p\n", (void *)*function);
    (*function)(moment_leaf);
    staying = stays ? library : NULL;
    if (!stays)
        dlclose(library);
}

static void copy(const char *from, const char *to)
{
    static char bytes[1 << 20];
    FILE *source = fopen(from, "r");
    FILE *destination = fopen(to, "w");
    require(source && destination, to);
    size_t size = fread(bytes, 1, sizeof bytes, source);
    require(fwrite(bytes, 1, size, destination) == size && fclose(source) == 0 && fclose(destination) == 0, to);
}

static pid_t run_with_id(const char *path, pid_t id)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = id ? (uintptr_t)&id : 0, .set_tid_size = id != 0};
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    require(child >= 0, "clone3");
    if (!child)
        _exit(execl(path, path, "call", NULL));
    waitpid(child, NULL, 0);
    return child;
}

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static void generate(void)
{
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
    if (!generated)
        generated =
            mmap((void *)0x20000000, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(generated, code, sizeof code);
}

static void write_map(const char *mode, const char *text)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, mode);
    require(map != NULL, path);
    generate();
    for (; *text; text++)
        (void)(*text == '@' ? fprintf(map, "%lx", (unsigned long)generated) : fputc(*text, map));
    require(fclose(map) == 0, path);
}

static void move_code(void)
{
    char *start = (char *)((uintptr_t)_init / PAGE * PAGE);
    size_t size = (etext - start + PAGE - 1) / PAGE * PAGE;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(pages, start, size);
    mprotect(pages, size, PROT_READ | PROT_EXEC);
    require(mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start, "mremap");
}

int main(int count, char **words)
{
    for (char **word = words + 1; word < words + count; word++) {
        if (!strcmp(*word, "call")) {
            NAME_FOR(TAG)(moment_leaf);
        } else if (!strcmp(*word, "load") || !strcmp(*word, "keep")) {
            load(word[1], **word == 'k');
            word++;
        } else if (!strcmp(*word, "copy")) {
            copy(word[1], word[2]);
            word += 2;
        } else if (!strcmp(*word, "exec")) {
            require(execv(word[1], word + 1) == 0, word[1]);
        } else if (!strcmp(*word, "twins")) {
            run_with_id(word[2], run_with_id(word[1], 0));
            word += 2;
        } else if (!strcmp(*word, "map")) {
            write_map(word[1], word[2]);
            word += 2;
        } else if (!strcmp(*word, "generated")) {
            generate();
            ((void (*)(long, leaf_function *))generated)(strtol(*++word, NULL, 10), moment_leaf);
        } else if (!strcmp(*word, "crowd")) {
            for (int index = 0; index < CROWD; index++)
                kept = mmap(NULL, PAGE, index % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        } else if (!strcmp(*word, "move")) {
            move_code();
        } else if (!strcmp(*word, "variables")) {
            moment_leaf((long)&moment_set);
            moment_leaf((long)&moment_zeroed[3L * PAGE]);
        } else {
            require(puts("waiting") >= 0 && fflush(stdout) == 0, "stdout");
            (void)getchar();
        }
    }
    return 0;
}
#endif
