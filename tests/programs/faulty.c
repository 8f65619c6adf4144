/* A kernel module that stores through a null pointer when anything is written to its parameter `fault`. */
#include <linux/module.h>

struct account {
    long balance;
    long limit;
};

static struct account *volatile nobody;

static noinline void faulty_store(struct account *account)
{
    account->limit = 42; /* the fault */
}

static int faulty_set(const char *text, const struct kernel_param *parameter)
{
    faulty_store(nobody);
    return nobody ? 0 : -EINVAL;
}

static const struct kernel_param_ops faulty_operations = {.set = faulty_set};
module_param_cb(fault, &faulty_operations, NULL, 0200);
MODULE_DESCRIPTION("Faults on request");
MODULE_LICENSE("Dual MIT/GPL");
