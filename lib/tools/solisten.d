/*
 * solisten (Network): Who starts to listen, and on which address?
 *
 * Shows each call of listen as it returns, for Unix sockets too. The backlog is what the kernel granted, which
 * net.core.somaxconn may have made less than was asked for. A bind that fails is shown too, with no backlog.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/sockets.d"

self int fd; /* plus 1 */
self uintptr_t address;

BEGIN
{
    printf("%8s %7s %-15s %-24s %5s %7s %s\n", "TIME(ms)", "PID", "PROCESS", "ADDRESS", "PORT", "BACKLOG", "ERROR");
}

syscall::listen:entry
/is_watched && socket_of[arg0] != NULL/
{
    self->fd = arg0 + 1;
}

syscall::listen:return
/self->fd/
{
    this->fd = self->fd - 1;
    self->fd = 0;
    /* json listen: time_ms pid process address port? backlog? error? */
    printf("%8d %7d %-15s %-24s %5d %7d %s\n", time_ms, pid, process_name, fds[this->fd].fi_laddr,
        fds[this->fd].fi_lport ? fds[this->fd].fi_lport : -1, errno ? -1 : (int)socket_of[this->fd]->sk_max_ack_backlog,
        call_error);
}

syscall::bind:entry
/is_watched && speaks[socket_of[arg0], IPPROTO_TCP]/
{
    self->address = arg1;
}

syscall::bind:return
/self->address/
{
    this->address = self->address;
    self->address = 0;
    if (errno && cancopyin(this->address))
        printf("%8d %7d %-15s %-24s %5d %7d %s\n", time_ms, pid, process_name,
            *(userland uint16_t *)this->address == AF_INET6 ? inet_ntoa6(copyin(this->address + 8, 16))
                                                            : inet_ntoa(copyin(this->address + 4, 4)),
            ntohs(*(userland uint16_t *)(this->address + 2)), -1, call_error);
}
