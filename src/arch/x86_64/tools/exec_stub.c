/* The code by which a guarded program repeats its exec. */
#include "tools/guard/exec_stub.h"

#include <stddef.h>
#include <unistd.h>

bool exec_stub_write(int memory, uint64_t entry, uint64_t path)
{
    struct __attribute__((packed)) {
        uint8_t load_name[2];
        uint64_t name;
        uint8_t rest[32];
        char own_program[16];
    } code = {{0x48, 0xbf},
              0,                              /* movabs $name, %rdi */
              {0x59,                          /* pop %rcx: the count of arguments */
               0x48, 0x89, 0xe6,              /* mov %rsp, %rsi */
               0x48, 0x8d, 0x54, 0xcc, 0x08,  /* lea 8(%rsp,%rcx,8), %rdx */
               0x6a, 0x3b, 0x58, 0x0f, 0x05,  /* execve() */
               0x6a, 0x7e, 0x5f,              /* 126, as from a shell that cannot run a file */
               0x6a, 0x3c, 0x58, 0x0f, 0x05}, /* exit() */
              "/proc/self/exe"};
    code.name = path ?: entry + offsetof(__typeof__(code), own_program);
    return pwrite(memory, &code, sizeof code, (off_t)entry) == sizeof code;
}
