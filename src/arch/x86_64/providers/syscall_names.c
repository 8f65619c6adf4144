/* The names of the x86-64 system calls. */
#include "providers/kernel/syscall_names.h"

#include "base/text.h"

#include <limits.h>

enum { NAME_SIZE = 32 };

static const char in_headers[SYSCALL_NUMBERS][NAME_SIZE] = {
#include "syscall_names.inc"
};

/* Those that came after Linux 6.1, for a program that is built on one kernel and run on another. */
static const struct {
    unsigned number;
    char name[NAME_SIZE];
} newer[] = {
    {335, "uretprobe"},        {336, "uprobe"},        {451, "cachestat"},         {452, "fchmodat2"},
    {453, "map_shadow_stack"}, {454, "futex_wake"},    {455, "futex_wait"},        {456, "futex_requeue"},
    {457, "statmount"},        {458, "listmount"},     {459, "lsm_get_self_attr"}, {460, "lsm_set_self_attr"},
    {461, "lsm_list_modules"}, {462, "mseal"},         {463, "setxattrat"},        {464, "getxattrat"},
    {465, "listxattrat"},      {466, "removexattrat"}, {467, "open_tree_attr"},    {468, "file_getattr"},
    {469, "file_setattr"},     {470, "listns"},        {471, "rseq_slice_yield"},
};

const char *syscall_name(unsigned number)
{
    if (number < SYSCALL_NUMBERS && *in_headers[number])
        return in_headers[number];
    for (size_t index = 0; index < COUNT_OF(newer); index++)
        if (newer[index].number == number)
            return newer[index].name;
    return NULL;
}

unsigned syscall_number(const char *name)
{
    for (unsigned number = 0; number < SYSCALL_NUMBERS; number++)
        if (string_equals(syscall_name(number) ?: "", name))
            return number;
    return UINT_MAX;
}
