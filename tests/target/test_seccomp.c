/* Runs seccomp filters, and holds the verdicts against the kernel's own. */
#include "harness/unit.h"

#include "target/process/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define GIVE(verdict) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##verdict)

/* getpid() is allowed if three times its first argument, plus its second, is above 20 and even. */
static struct sock_filter rules[] = {
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 1, 0),
    GIVE(ALLOW),
    LOAD(args[1]),
    BPF_STMT(BPF_ST, 3),
    LOAD(args[0]),
    BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 3),
    BPF_STMT(BPF_LDX | BPF_MEM, 3),
    BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
    BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 20, 0, 2),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 1, 0),
    GIVE(ALLOW),
    GIVE(ERRNO | 1),
};
static const struct seccomp_program program = {rules, COUNT_OF(rules)};

static bool agrees_with_kernel(void)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}))
        return false;
    unsigned allowed = 0;
    for (uint64_t number = 0; number < 100; number++) {
        bool is_allowed = syscall(SYS_getpid, number / 10, number % 10) > 0;
        if (is_allowed !=
            (seccomp_run(program, &(struct system_call){SYS_getpid, {number / 10, number % 10}}) == SECCOMP_ALLOWS))
            return false;
        allowed += is_allowed;
    }
    return allowed > 10 && allowed < 90;
}

TEST(the_verdicts_are_the_kernels)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(!agrees_with_kernel());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(a_call_is_allowed_only_if_it_is_for_every_unknown_value)
{
    assert_int_equal(seccomp_run(program, &(struct system_call){SYS_getpid, {8, 0}, .unknown = 4}), SECCOMP_ALLOWS);
    assert_int_equal(seccomp_run(program, &(struct system_call){SYS_getpid, {8, 0}, .unknown = 2}), SECCOMP_FORBIDS);
    assert_int_equal(seccomp_run(program, &(struct system_call){SYS_gettid, .unknown = SYSTEM_CALL_ANY_ARGUMENTS}),
                     SECCOMP_ALLOWS);
}

TEST(a_filter_that_runs_off_its_end_allows_nothing)
{
    assert_int_not_equal(seccomp_run((struct seccomp_program){rules, 2}, &(struct system_call){SYS_gettid}),
                         SECCOMP_ALLOWS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdicts_are_the_kernels),
        cmocka_unit_test(a_call_is_allowed_only_if_it_is_for_every_unknown_value),
        cmocka_unit_test(a_filter_that_runs_off_its_end_allows_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
