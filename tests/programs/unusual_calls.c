/* System calls that do not take the usual way through the kernel. The first argument picks a kind. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In the 64-bit table these two are writev and munmap. */
enum { GETPID_32 = 20, EXECVE_32 = 11, X32_BIT = 0x40000000 };

static long call_32(long number)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(0), "c"(0), "d"(0) : "memory", "r8", "r9", "r10", "r11");
    return number;
}

static void ignore(int signal)
{
    (void)signal;
}

static int be_denied(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fchmod, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EROFS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fchown, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    signal(SIGSYS, ignore);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}))
        return 1;
    syscall(SYS_fchmod, 100, 0);
    syscall(SYS_fchmod, 101, 0);
    syscall(SYS_fchdir, 102);
    syscall(SYS_fchown, 103, 0, 0);
    syscall(SYS_fchdir, 104);
    return 0;
}

int main(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "denied") == 0)
        return be_denied();
    if (count == 3 && strcmp(words[1], "exec") == 0)
        return execv(words[2], words + 2);
    syscall(SYS_umask, 0);
    if (call_32(GETPID_32) <= 0 || call_32(EXECVE_32) != -EFAULT)
        return 1;
    syscall(X32_BIT | SYS_getppid);
    syscall(1L << 32 | SYS_getuid);
    return 0;
}
