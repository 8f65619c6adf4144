/* Makes system calls whose arguments and results are known. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CALLS = 1000, NUMBER_OF_FCHMODAT2 = 452, NO_SUCH_NUMBER = 100000 };

int main(void)
{
    for (int call = 0; call < CALLS; call++)
        getppid();
    syscall(SYS_splice, -1L, 2L, -3L, 4L, 5L, 6L);
    syscall(SYS_mkdirat, AT_FDCWD, "/no/such/place", 0);
    syscall(SYS_umask, 027);
    syscall(SYS_umask, 0);
    syscall(NUMBER_OF_FCHMODAT2, -1, "", 0, 0);
    syscall(NO_SUCH_NUMBER);
    return 0;
}
