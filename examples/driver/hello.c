/* The smallest useful driver: /dev/hello answers one ioctl. */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "hello.h"

static int hello_open(struct inode *inode, struct file *file)
{
    return nonseekable_open(inode, file);
}

/* A function that the compiler has inlined has no probes. */
static noinline long hello_say(struct hello_greeting __user *user)
{
    struct hello_greeting name;
    struct hello_greeting answer = {};

    if (copy_from_user(&name, user, sizeof name))
        return -EFAULT;
    snprintf(answer.text, sizeof answer.text, "hello, %.24s", name.text);
    return copy_to_user(user, &answer, sizeof answer) ? -EFAULT : 0;
}

static long hello_ioctl(struct file *file, unsigned int code, unsigned long argument)
{
    return code == HELLO_SAY ? hello_say((void __user *)argument) : -ENOTTY;
}

static const struct file_operations hello_operations = {
    .owner = THIS_MODULE,
    .open = hello_open,
    .unlocked_ioctl = hello_ioctl,
};

static struct miscdevice hello_device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "hello",
    .fops = &hello_operations,
};

static int __init hello_init(void)
{
    int failure = misc_register(&hello_device);

    if (!failure)
        pr_info("loaded\n");
    return failure;
}

/* Not marked __exit, which would compile it without the hook that probes need. */
static void hello_exit(void)
{
    misc_deregister(&hello_device);
    pr_info("unloaded\n");
}

module_init(hello_init);
module_exit(hello_exit);
MODULE_DESCRIPTION("Answers one ioctl with a greeting");
MODULE_LICENSE("Dual MIT/GPL");
