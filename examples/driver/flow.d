/* Follows a request from the user's function, through the system call, into the driver and back. */
#pragma D option flowindent

pid$target:a.out:say_hello:entry
{
    self->follows = 1;
}

pid$target:a.out:say_hello:entry,
pid$target:a.out:say_hello:return,
syscall::ioctl:,
fbt:vmlinux:__x64_sys_ioctl:,
fbt:hello::
/self->follows/
{
}

pid$target:a.out:say_hello:return
{
    self->follows = 0;
}
